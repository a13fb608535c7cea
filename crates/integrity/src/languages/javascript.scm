; Tags for JavaScript and TypeScript. base/tag.rs says what each means.

[(comment) (html_comment)] @comment
(expression_statement . (string) .) @docs
(import_statement) @import
; An example is "const { a } = require('./a')".
([(lexical_declaration) (variable_declaration)] @import
  (#match? @import "^\\w+([^=]*=\\s*(require|await import)\\s*\\([^()]*\\)[\\w.]*)+;?$"))
[(type_annotation) (type_arguments) (formal_parameters)] @ignored

[(string) (template_string) (regex)] @string
(number) @number
(true) @true
(false) @false
[(null) (undefined)] @null
(array) @list @tuple
[(object) (switch_body)] @table
(pair) @entry

[(identifier) (shorthand_property_identifier) (shorthand_property_identifier_pattern)] @identifier @variable
[(property_identifier) (private_property_identifier) (type_identifier)] @identifier
(this) @variable
(class_declaration name: (_) @name)
(abstract_class_declaration name: (_) @name)
(interface_declaration name: (_) @name)
(type_alias_declaration name: (_) @name)
(enum_declaration name: (_) @name)
(public_field_definition name: (_) @name)
(property_signature name: (_) @name)
(method_signature name: (_) @name)
(function_signature name: (_) @name)
(enum_body [(property_identifier) @name (enum_assignment name: (_) @name)])
[(export_specifier alias: (_) @name) (export_specifier name: (_) @name !alias)]
(export_statement value: (object [(shorthand_property_identifier) @name (pair key: (_) @name)]))
((assignment_expression
   left: (member_expression) @_exports
   right: (object [(shorthand_property_identifier) @name (pair key: (_) @name)]))
  (#eq? @_exports "module.exports"))

(function_declaration name: (_) @name body: (_) @body) @function
(generator_function_declaration name: (_) @name body: (_) @body) @function
(method_definition name: (_) @name body: (_) @body) @function
(function_expression body: (_) @body) @function
(arrow_function body: (_) @body) @function
(arrow_function parameter: (_) @parameters)
(formal_parameters) @parameters @binding
(return_statement) @return
(statement_block) @block
(parenthesized_expression) @parenthesized

(call_expression function: (_) @callee arguments: (_) @arguments)
(assignment_expression left: (_) @target right: (_) @value)
(augmented_assignment_expression left: (_) @target right: (_) @value) @update
(update_expression argument: (_) @target)
(variable_declarator name: (_) @target)
(variable_declarator value: (_) @value)

[(if_statement) (for_statement) (for_in_statement) (while_statement) (try_statement) (switch_statement)] @guard
(if_statement condition: (_) @condition consequence: (_) @consequence)
(ternary_expression condition: (_) @condition consequence: (_) @consequence)
(while_statement condition: (_) @condition)
(switch_case) @case
(binary_expression operator: "||") @or
(binary_expression operator: "&&") @and
(binary_expression operator: ["==" "==="]) @equality
((call_expression function: (_) @_callee) @equality (#match? @_callee "Equal$"))
((call_expression function: (_) @_callee) @replacement (#match? @_callee "\\.replace(All)?$"))
(throw_statement) @error @failure

; Examples are it.skip(…), it.skipIf(…)(…), test('a', { skip: 'why' }, …) and t.skip().
((member_expression object: (identifier) @_test "." @skip property: (property_identifier) @_mark @skip)
  (#any-of? @_test "it" "test") (#match? @_mark "^(skip|todo|fixme|fails|failing|skipIf|runIf)$"))
((call_expression function: (member_expression) @_callee arguments: (arguments) @skip)
  (#match? @_callee "^(it|test)\\.(skipIf|runIf)$"))
((call_expression function: (_) @_test arguments: (arguments (object (pair) @skip)))
  (#any-of? @_test "it" "test") (#match? @skip "^(skip|todo|ignore)\\b"))
((expression_statement (call_expression function: (member_expression) @_callee)) @skip
  (#match? @_callee "^(t|this|ctx|context)\\.(skip|todo)$"))

; Examples are expect(a).toBe(1), assert.ok(a), a.should.equal(1) and t.deepEqual(a, 1).
((call_expression function: (_) @_callee) @assertion
  (#match? @_callee "^(expect|assert)\\b|\\.should\\b|^(deepS|s)trictEqual$|^(deepEqual|equal|ok|throws)$|^t\\.(assert\\.\\w+|is|not|ok|notOk|true|false|truthy|falsy|same|strictSame|match|like|throws\\w*|rejects|\\w*[eE]qual)$"))
((expression_statement) @failure (#match? @failure "^\\w+\\.fail\\("))

; Examples are "// eslint-disable-line", "// @ts-ignore" and "/* c8 ignore next */".
((comment) @suppression
  (#match? @suppression "(?i)(//|/\\*)\\s*((eslint|oxlint)-disable|@ts-(ignore|nocheck|expect-error)|biome-ignore|deno-lint-ignore|(istanbul|c8|v8) ignore)"))
((throw_statement) @stub (#match? @stub "(?i)not ?(yet )?implemented|unimplemented|\\btodo\\b"))
(empty_statement) @empty
(debugger_statement) @debug
((call_expression function: (_) @_callee) @debug (#any-of? @_callee "console.log" "console.debug"))
