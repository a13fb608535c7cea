; Tags for Go. base/tag.rs says what each means.

(comment) @comment
[(import_declaration) (package_clause)] @import
(type_arguments) @ignored

[(interpreted_string_literal) (raw_string_literal) (rune_literal)] @string
[(int_literal) (float_literal)] @number
(true) @true
(false) @false
(nil) @null
(literal_value) @list
(expression_switch_statement) @table
(keyed_element) @entry

(identifier) @identifier @variable
[(type_identifier) (field_identifier) (package_identifier)] @identifier
(type_spec name: (_) @name)
(field_declaration name: (_) @name)

(function_declaration name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(method_declaration name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(func_literal parameters: (_) @parameters body: (_) @body) @function
(return_statement) @return
(block) @block
(statement_list) @statements
(parenthesized_expression) @parenthesized

(call_expression function: (_) @callee arguments: (_) @arguments)
(assignment_statement left: (_) @target right: (_) @value)
(short_var_declaration left: (_) @target right: (_) @value)
(var_spec name: (_) @name @target)
(var_spec value: (_) @value)
(const_spec name: (identifier) @name @target)
(const_spec value: (_) @value)
(inc_statement (_) @target)
(dec_statement (_) @target)

[(if_statement) (for_statement) (expression_switch_statement)] @guard
(if_statement condition: (_) @condition consequence: (_) @consequence)
(if_statement initializer: (_) @initializer)
(expression_case) @case
(expression_list) @alternatives
(binary_expression operator: "||") @or
(binary_expression operator: "&&") @and
(binary_expression operator: "==") @equality
((call_expression function: (_) @_callee) @equality (#match? @_callee "Equal$"))
((call_expression function: (_) @_callee) @replacement (#match? @_callee "\\.Replace(All)?$"))
((call_expression) @error (#match? @error "^(panic|errors\\.New|fmt\\.Errorf)\\("))

((expression_statement) @skip (#match? @skip "^\\w+\\.Skip(f|Now)?\\("))

; Examples are assert.Equal(…), require.NoError(…) and assertSame(…).
((call_expression function: (_) @_callee) @assertion (#match? @_callee "^(assert|require)[.A-Z]"))
((expression_statement) @failure (#match? @failure "^\\w+\\.(Errorf?|Fatalf?|Fail|FailNow)\\("))

; Examples are "//nolint:errcheck" and "//lint:ignore SA1019 why".
((comment) @suppression (#match? @suppression "(?i)(//|/\\*|#)\\s*(nolint\\b|lint:(file-)?ignore|nosec\\b)"))
((call_expression) @stub (#match? @stub "^panic\\((?is:.*(not ?(yet )?implemented|unimplemented|\\btodo\\b))"))
(empty_statement) @empty
((call_expression function: (_) @_callee) @debug (#any-of? @_callee "println" "fmt.Println"))
