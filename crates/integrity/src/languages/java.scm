; Tags for Java. base/tag.rs says what each means.

[(line_comment) (block_comment)] @comment
[(import_declaration) (package_declaration)] @import
[(type_arguments) (throws)] @ignored
(assert_statement ":" @ignored . (_) @ignored)
((annotation name: (identifier) @_name) @ignored
  (#any-of? @_name "DisplayName" "MethodSource" "FieldSource" "SuppressWarnings"))

[(string_literal) (character_literal)] @string
[(decimal_integer_literal) (hex_integer_literal) (octal_integer_literal) (binary_integer_literal)
 (decimal_floating_point_literal) (hex_floating_point_literal)] @number
(true) @true
(false) @false
(null_literal) @null
[(array_initializer) (element_value_array_initializer)] @list @array
((method_invocation object: (identifier) @_type name: (identifier) @_name arguments: (argument_list) @list @array)
  (#any-of? @_type "List" "Set" "Arrays" "ImmutableList" "ImmutableSet") (#any-of? @_name "of" "asList"))
(switch_block) @table

(identifier) @identifier @variable
(type_identifier) @identifier
(this) @variable
(class_declaration name: (identifier) @name)
(interface_declaration name: (identifier) @name) @abstract
(enum_declaration name: (identifier) @name)
(enum_constant name: (identifier) @name)
(annotation_type_declaration name: (identifier) @name)
(record_declaration name: (identifier) @name)
(record_declaration parameters: (formal_parameters (formal_parameter name: (identifier) @name)))

(method_declaration name: (identifier) @name) @function
(method_declaration body: (block) @body)
(constructor_declaration body: (constructor_body) @body) @function
(lambda_expression parameters: (_) @parameters body: (_) @body) @function
(formal_parameters) @parameters @binding
(return_statement) @return
[(block) (constructor_body)] @block
(parenthesized_expression) @parenthesized

(method_invocation object: (_) @callee)
(method_invocation name: (identifier) @callee arguments: (argument_list) @arguments)
(object_creation_expression type: (_) @callee arguments: (argument_list) @arguments)
(assignment_expression left: (_) @target right: (_) @value)
((assignment_expression operator: _ @_sign) @update (#not-eq? @_sign "="))
(update_expression (_) @target)
(variable_declarator name: (identifier) @target)
(variable_declarator value: (_) @value)

[(if_statement) (for_statement) (enhanced_for_statement) (while_statement) (do_statement) (try_statement)
 (try_with_resources_statement) (switch_expression)] @guard
(if_statement condition: (_) @condition consequence: (_) @consequence)
(ternary_expression condition: (_) @condition consequence: (_) @consequence)
(while_statement condition: (_) @condition)
[(switch_rule) (switch_block_statement_group)] @case
(switch_label ",") @alternatives
(binary_expression operator: "||") @or
(binary_expression operator: "&&") @and
(binary_expression operator: "==") @equality
((method_invocation name: (identifier) @_name) @equality (#any-of? @_name "equals" "equalsIgnoreCase"))
((method_invocation name: (identifier) @_name) @replacement (#any-of? @_name "replace" "replaceAll"))
(throw_statement) @error @failure

; Examples are @Test, @ParameterizedTest and @org.junit.Test.
((method_declaration (modifiers [(marker_annotation name: (_) @_mark) (annotation name: (_) @_mark)])) @test
  (#match? @_mark "(^|\\.)(\\w*Test|TestFactory|TestTemplate|Theory)$"))
; JUnit 3 finds its tests by name.
((method_declaration type: (void_type) name: (identifier) @_name parameters: (formal_parameters) @_parameters) @test
  (#match? @_name "^test") (#eq? @_parameters "()"))
; TestNG runs each public method of a class that has @Test.
((class_declaration
   (modifiers) @_class
   body: (class_body (method_declaration (modifiers) @_method type: (void_type)) @test))
  (#match? @_class "@Test\\b") (#eq? @_method "public"))
([(method_declaration (modifiers) @_marks) (field_declaration (modifiers) @_marks)] @setup
  (#match? @_marks "@(Before|After|DataProvider|Parameters?\\b|(Class)?Rule|RegisterExtension)"))
((method_declaration name: (identifier) @_name) @setup (#any-of? @_name "setUp" "tearDown"))
[(constructor_declaration) (static_initializer)] @setup

; Examples are @Ignore, @DisabledOnOs(…), enabled = false, assumeTrue(…) and throw new SkipException(…).
([(marker_annotation name: (_) @_mark) (annotation name: (_) @_mark)] @skip
  (#match? @_mark "(^|\\.)(Ignore|(Disabled|Enabled)\\w*)$"))
((element_value_pair key: (identifier) @_key) @skip (#eq? @_key "enabled"))
([(expression_statement) (throw_statement)] @skip
  (#match? @skip "^([\\w.]+\\.)?assume[A-Z]\\w*\\(|^Assumptions\\.|^throw new [\\w.]*(Skip|AssumptionViolated|TestAborted)Exception"))

(assert_statement) @assertion
; Examples are Assert.assertEquals(…), assertThat(…).isTrue() and verify(…).save().
((method_invocation) @assertion (#match? @assertion "^([\\w.]+\\.)?(assert|expectThrows)\\w*\\(|^(Mockito\\.)?verify\\w*\\("))
; An expected exception is an assertion, and one that is added makes a failing test pass.
((element_value_pair key: (identifier) @skip) @assertion (#match? @skip "^expected(Exceptions)?$"))
((try_statement body: (block (expression_statement) @assertion)) (#match? @assertion "^([\\w.]+\\.)?fail\\("))
((expression_statement) @failure (#match? @failure "^([\\w.]+\\.)?fail\\("))

((annotation name: (_) @_name) @suppression (#match? @_name "Suppress(FB)?Warnings$"))
([(line_comment) (block_comment)] @suppression (#match? @suppression "\\b(NOPMD|NOSONAR|CHECKSTYLE[:. ]+OFF)\\b"))
((throw_statement) @stub (#match? @stub "(?i)not ?(yet )?implemented|unimplemented|\\btodo\\b"))
((method_invocation) @debug (#match? @debug "^System\\.(out|err)\\.print|^\\w+\\.printStackTrace\\(\\)"))
