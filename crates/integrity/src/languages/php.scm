; Tags for PHP. base/tag.rs says what each means.

(comment) @comment
[(php_tag) (declare_statement) (namespace_use_declaration) (namespace_definition !body)] @import
(expression_statement
  [(require_expression) (require_once_expression) (include_expression) (include_once_expression)]) @import
(attribute_group ["#[" "]"] @ignored)
((attribute) @ignored (#match? @ignored "^[\\w\\\\]*(DataProvider|TestDox|Covers\\w*)\\("))
; With this, $this->assertSame(…) reads as self::assertSame(…) does.
((member_call_expression object: (variable_name) @_this @ignored "->" @ignored) (#eq? @_this "$this"))
(argument !name) @wrapper

[(string) (encapsed_string) (heredoc) (nowdoc)] @string
[(integer) (float)] @number
((boolean) @true (#match? @true "^[tT]"))
((boolean) @false (#match? @false "^[fF]"))
(null) @null
(array_creation_expression) @list @array
[(switch_block) (match_block)] @table
(array_element_initializer "=>") @entry

(name) @identifier
(variable_name) @variable
(class_declaration name: (name) @name)
(interface_declaration name: (name) @name) @abstract
(trait_declaration name: (name) @name)
(enum_declaration name: (name) @name)
(enum_case name: (name) @name)
(const_element . (name) @name @target)
(property_element name: (variable_name) @name)
(property_promotion_parameter name: (variable_name) @name)
(namespace_definition name: (namespace_name) @name)
(namespace_definition body: (compound_statement) @namespace) @namespace
((function_call_expression function: (name) @_callee arguments: (arguments . (argument (_) @name)))
  (#eq? @_callee "define"))

(function_definition name: (name) @name body: (compound_statement) @body) @function
(method_declaration name: (name) @name) @function
(method_declaration body: (compound_statement) @body)
(anonymous_function body: (compound_statement) @body) @function
(arrow_function body: (_) @body) @function
(formal_parameters) @parameters @binding
(return_statement) @return
[(compound_statement) (colon_block)] @block
(parenthesized_expression) @parenthesized

(function_call_expression function: (_) @callee)
(member_call_expression object: (_) @callee name: (_) @callee)
(nullsafe_member_call_expression object: (_) @callee name: (_) @callee)
(scoped_call_expression scope: (_) @callee name: (_) @callee)
(object_creation_expression [(name) (qualified_name)] @callee)
(arguments) @arguments
(assignment_expression left: (_) @target right: (_) @value)
(augmented_assignment_expression left: (_) @target right: (_) @value) @update
(update_expression argument: (_) @target)

[(if_statement) (for_statement) (foreach_statement) (while_statement) (do_statement) (try_statement)
 (switch_statement)] @guard
(if_statement condition: (_) @condition body: (_) @consequence)
(else_if_clause condition: (_) @condition body: (_) @consequence)
(conditional_expression condition: (_) @condition body: (_) @consequence)
(while_statement condition: (_) @condition)
[(case_statement) (match_conditional_expression)] @case
(match_condition_list ",") @alternatives
(binary_expression operator: ["||" "or"]) @or
(binary_expression operator: ["&&" "and"]) @and
(binary_expression operator: ["==" "==="]) @equality
((function_call_expression function: (name) @_callee) @membership (#eq? @_callee "in_array"))
((function_call_expression function: (name) @_callee) @replacement (#eq? @_callee "str_replace"))
(throw_expression) @error

((method_declaration name: (name) @_name) @test (#match? @_name "^test") (#not-match? @_name "Provider$"))
((method_declaration attributes: (attribute_list) @_marks) @test (#match? @_marks "[\\[,\\\\]\\s*Test\\s*[\\],(]"))
(declaration_list (comment) @_docs . (method_declaration) @test (#match? @_docs "@test\\b"))
((method_declaration name: (name) @_name) @setup (#match? @_name "^(setUp|tearDown|onNotSuccessfulTest|__construct)"))
((method_declaration attributes: (attribute_list) @_marks) @setup (#match? @_marks "\\b(Before|After)(Class)?\\b"))
(declaration_list (comment) @_docs . (method_declaration) @setup (#match? @_docs "@(before|after)(Class)?\\b"))
(property_declaration) @setup

; Examples are $this->markTestSkipped(…) and #[RequiresPhp("9")].
((expression_statement) @skip (#match? @skip "^(\\$this->|\\w+::)markTest(Skipped|Incomplete)\\("))
((attribute) @skip (#match? @skip "^[\\w\\\\]*(Requires\\w+|DoesNotPerformAssertions)\\b"))

; Examples are $this->assertSame(…), self::assertTrue(…), $this->expectException(…) and assert(…).
([(member_call_expression name: (name) @_name) (scoped_call_expression name: (name) @_name)
  (function_call_expression function: (name) @_name)] @assertion
  (#match? @_name "^(assert|expect(Exception|Output))"))
((expression_statement) @failure (#match? @failure "^((\\$this->|\\w+::)fail\\(|throw\\b)"))
((exit_statement) @failure (#match? @failure "\\([1-9]"))

; Examples are "// @phpstan-ignore-next-line", "// phpcs:ignore" and "@codeCoverageIgnore".
((comment) @suppression
  (#match? @suppression "@(phpstan-ignore|psalm-suppress|codeCoverageIgnore|SuppressWarnings)|phpcs:(ignore|disable)"))
((throw_expression) @stub (#match? @stub "(?i)not ?(yet )?implemented|unimplemented|\\btodo\\b"))
(empty_statement) @empty
((function_call_expression function: (name) @_callee) @debug (#any-of? @_callee "var_dump" "print_r" "dd" "dump"))
