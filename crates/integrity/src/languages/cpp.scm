; Tags for C and C++. base/tag.rs says what each means.

(comment) @comment
[(preproc_include) (using_declaration)] @import
(template_argument_list) @ignored
; These are the messages of EXPECT_EQ(…) << "why" and TEST_ASSERT_TRUE_MESSAGE(…, "why").
((binary_expression left: (_) @_left operator: "<<" @ignored right: (_) @ignored)
  (#match? @_left "^((EXPECT|ASSERT)_\\w+|FAIL|ADD_FAILURE)\\("))
((call_expression function: (identifier) @_callee arguments: (argument_list (string_literal) @ignored .))
  (#match? @_callee "^[A-Z_0-9]+_MESSAGE$"))
; With this, a name and its parameters are children of what declares them.
[(function_declarator) (abstract_function_declarator) (pointer_declarator) (reference_declarator)
 (array_declarator)] @wrapper
(function_declarator declarator: (qualified_identifier name: (_) @name) @wrapper)

; The grammar does not read what a macro stands for, so that is compared as text.
[(string_literal) (raw_string_literal) (concatenated_string) (char_literal) (preproc_arg)] @string
(concatenated_string) @concatenation
(number_literal) @number
(true) @true
(false) @false
(null) @null
(initializer_list) @list
(init_declarator declarator: (array_declarator) value: (initializer_list) @array)
((declaration type: (_) @_type declarator: (init_declarator value: (initializer_list) @array)) (#match? @_type "<"))
(switch_statement body: (compound_statement) @table)

(identifier) @identifier @variable
[(type_identifier) (field_identifier) (namespace_identifier)] @identifier
(this) @variable
(function_declarator declarator: [(identifier) (field_identifier) (operator_name)] @name)
(class_specifier name: (type_identifier) @name body: (_))
(struct_specifier name: (type_identifier) @name body: (_))
(union_specifier name: (type_identifier) @name body: (_))
(enum_specifier name: (type_identifier) @name body: (_))
(enumerator name: (identifier) @name)
(type_definition declarator: (type_identifier) @name)
(alias_declaration name: (type_identifier) @name)
(field_declaration declarator: [(field_identifier) @name (pointer_declarator declarator: (field_identifier) @name)])
(preproc_def name: (identifier) @name)
(preproc_function_def name: (identifier) @name)
(namespace_definition name: (_) @name)

(function_definition body: (compound_statement) @body) @function
(lambda_expression body: (compound_statement) @body) @function
(parameter_list) @parameters @binding
(return_statement) @return
(compound_statement) @block
[(parenthesized_expression) (condition_clause)] @parenthesized

(call_expression function: (_) @callee arguments: (argument_list) @arguments)
(assignment_expression left: (_) @target right: (_) @value)
((assignment_expression operator: _ @_sign) @update (#not-eq? @_sign "="))
(update_expression argument: (_) @target)
(init_declarator declarator: [
  (identifier) @target
  (array_declarator declarator: (identifier) @target)
  (pointer_declarator declarator: (identifier) @target)
  (reference_declarator (identifier) @target)])
(init_declarator value: (_) @value)

[(if_statement) (for_statement) (for_range_loop) (while_statement) (try_statement) (switch_statement)
 (preproc_if) (preproc_ifdef)] @guard
(if_statement condition: (condition_clause) @condition consequence: (_) @consequence)
(conditional_expression condition: (_) @condition consequence: (_) @consequence)
(while_statement condition: (condition_clause) @condition)
(case_statement value: (_)) @case
(binary_expression operator: ["||" "or"]) @or
(binary_expression operator: ["&&" "and"]) @and
(binary_expression operator: "==") @equality
; In strcmp(a, "b") == 0 and !strcmp(a, "b"), it is the call that compares.
((call_expression function: (identifier) @_callee) @equality (#eq? @_callee "strcmp"))
([(binary_expression operator: "==") (unary_expression)] @alternatives (#match? @alternatives "^!?strcmp\\("))
(throw_statement) @error @failure

[(namespace_definition) (linkage_specification) (declaration_list) (preproc_if) (preproc_ifdef) (preproc_else)
 (preproc_elif)] @namespace

; Examples are DISABLED_Even, GTEST_SKIP(), TEST_IGNORE(), doctest::skip(), "[.]", "[!mayfail]" and #if 0.
((parameter_declaration type: (type_identifier) @skip) (#match? @skip "^DISABLED_"))
((expression_statement) @skip (#match? @skip "^(GTEST_SKIP|SKIP|TEST_IGNORE\\w*|TEST_PASS\\w*)\\("))
((binary_expression operator: "*" @skip right: (call_expression) @_mark @skip)
  (#match? @_mark "^(doctest::)?(skip|may_fail|should_fail|expected_failures)\\("))
((argument_list (string_literal) . (string_literal) @skip) (#match? @skip "^\"(\\[[^\\]]*\\])*\\[(\\.|!(hide|mayfail|shouldfail))"))
((preproc_if condition: (number_literal) @skip) (#eq? @skip "0"))
((preproc_def name: (identifier) @_name) @skip (#eq? @_name "NDEBUG"))

; Examples are assert(…), EXPECT_EQ(…), REQUIRE(…), TEST_ASSERT_EQUAL(…), BOOST_CHECK(…) and ck_assert(…).
((call_expression function: (identifier) @_callee) @assertion
  (#match? @_callee "^(\\w+_)?(assert|ASSERT|EXPECT|REQUIRE|CHECK)(_\\w+)?$"))
; A program can be a test by its exit status alone, as with return split(7, 2) != 4.
((function_definition
   declarator: (function_declarator declarator: (identifier) @_name)
   body: (compound_statement (return_statement [(binary_expression) (conditional_expression)]) @assertion))
  (#eq? @_name "main"))
((expression_statement) @failure (#match? @failure "^(FAIL\\w*|ADD_FAILURE|TEST_FAIL\\w*|abort)\\(|^exit\\(([1-9]|EXIT_FAILURE)"))
((return_statement) @failure (#match? @failure "^return (1|EXIT_FAILURE);"))

; Examples are "// NOLINT", "// cppcheck-suppress a" and #pragma GCC diagnostic ignored.
((comment) @suppression (#match? @suppression "\\b(NOLINT(NEXTLINE|BEGIN)?|cppcheck-suppress|LCOV_EXCL_(LINE|START))\\b"))
((preproc_call) @suppression (#match? @suppression "diagnostic\\s+ignored|warning\\s*\\(\\s*disable"))
((throw_statement) @stub (#match? @stub "(?i)not ?(yet )?implemented|unimplemented|\\btodo\\b"))
((expression_statement) @empty (#eq? @empty ";"))
((expression_statement) @debug (#match? @debug "^(printf\\(|(std::)?(cout|cerr)\\b)"))
