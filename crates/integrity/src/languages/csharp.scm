; Tags for C#. base/tag.rs says what each means.

(comment) @comment
[(using_directive) (extern_alias_directive) (file_scoped_namespace_declaration)] @import
[(type_argument_list) (preproc_region) (preproc_endregion) (preproc_pragma) (preproc_nullable)] @ignored
((attribute_argument name: (identifier) @_name) @ignored (#any-of? @_name "DisplayName" "TestName" "Description"))
[(arrow_expression_clause) (global_statement) (argument !name)] @wrapper

[(string_literal) (verbatim_string_literal) (raw_string_literal) (interpolated_string_expression)
 (character_literal)] @string
[(integer_literal) (real_literal)] @number
((boolean_literal) @true (#eq? @true "true"))
((boolean_literal) @false (#eq? @false "false"))
(null_literal) @null
[(initializer_expression) (collection_expression) (tuple_expression)] @list
((initializer_expression) @array (#not-match? @array "="))
(tuple_expression) @tuple
[(switch_body) (switch_expression)] @table
(initializer_expression (assignment_expression left: (element_binding_expression)) @entry)

(identifier) @identifier @variable
(class_declaration name: (identifier) @name)
(struct_declaration name: (identifier) @name)
(record_declaration name: (identifier) @name)
(record_declaration (parameter_list (parameter name: (identifier) @name)))
(interface_declaration name: (identifier) @name) @abstract
(enum_declaration name: (identifier) @name)
(enum_member_declaration name: (identifier) @name)
(delegate_declaration name: (identifier) @name)
(property_declaration name: (identifier) @name)
(namespace_declaration name: (_) @name body: (declaration_list) @namespace) @namespace
(file_scoped_namespace_declaration name: (_) @name)

(method_declaration name: (identifier) @name)
(local_function_statement name: (identifier) @name)
(operator_declaration operator: "==" @name)
[(method_declaration) (local_function_statement) (constructor_declaration) (operator_declaration)
 (accessor_declaration) (lambda_expression)] @function
(method_declaration body: (block) @body)
(local_function_statement body: (block) @body)
(constructor_declaration body: (block) @body)
(operator_declaration body: (block) @body)
(accessor_declaration body: (block) @body)
(arrow_expression_clause (_) @body)
(lambda_expression body: (_) @body)
[(parameter_list) (implicit_parameter)] @parameters @binding
(implicit_parameter) @variable
(return_statement) @return
(block) @block
(parenthesized_expression) @parenthesized

(invocation_expression function: (_) @callee)
(object_creation_expression type: (_) @callee)
(argument_list) @arguments
(assignment_expression left: (_) @target right: (_) @value)
((assignment_expression operator: _ @_sign) @update (#not-eq? @_sign "="))
(postfix_unary_expression (identifier) @target ["++" "--"])
(variable_declarator name: (identifier) @target)
(variable_declarator "=" . (_) @value)

[(if_statement) (for_statement) (foreach_statement) (while_statement) (do_statement) (try_statement)
 (switch_statement) (preproc_if)] @guard
(if_statement condition: (_) @condition consequence: (_) @consequence)
(conditional_expression condition: (_) @condition consequence: (_) @consequence)
(while_statement condition: (_) @condition)
[(switch_section "case") (switch_expression_arm)] @case
(or_pattern) @alternatives
(relational_pattern) @range
(binary_expression operator: "||") @or
(binary_expression operator: "&&") @and
[(binary_expression operator: "==") (is_pattern_expression pattern: (constant_pattern))] @equality
((invocation_expression function: (_) @_callee) @equality (#match? @_callee "\\.(Sequence)?Equals?$"))
((invocation_expression function: (_) @_callee) @replacement (#match? @_callee "\\.Replace$"))
[(throw_statement) (throw_expression)] @error
(throw_statement) @failure

; Examples are [Fact], [SkippableTheory], [TestCase(1)] and [DataTestMethod].
((method_declaration (attribute_list (attribute name: (_) @_mark))) @test
  (#match? @_mark "(Fact|Theory|TestMethod|\\bTest|\\bTestCase(Source)?)(Attribute)?$"))
((method_declaration (attribute_list (attribute name: (_) @_mark))) @setup
  (#match? @_mark "(SetUp|TearDown|Initializer?|Cleanup)(Attribute)?$"))
((method_declaration name: (identifier) @_name) @setup (#match? @_name "^(Dispose|DisposeAsync|InitializeAsync)$"))
(constructor_declaration) @setup

; Examples are [Ignore("…")], [Fact(Skip = "…")], Assert.Inconclusive(), Skip.If(…) and #if false.
((attribute name: (_) @_mark) @skip (#match? @_mark "\\b(Ignore|Explicit|Platform|OSCondition)(Attribute)?$"))
((attribute_argument name: (identifier) @_name) @skip (#match? @_name "^(Skip\\w*|Ignore\\w*|Explicit)$"))
((expression_statement) @skip (#match? @skip "^(Assert\\.(Ignore|Inconclusive|Pass|Skip\\w*)|(Skip|Assume)\\.\\w+)\\("))
(preproc_if condition: (_) @skip)

; Examples are Assert.Equal(…), CollectionAssert.AreEqual(…), a.Should().Be(1) and a.ShouldBe(1).
((invocation_expression function: (_) @_callee) @assertion
  (#match? @_callee "^([\\w.]+\\.)?\\w*Assert\\w*\\b|\\.Should([A-Z]\\w*|\\()")
  (#not-match? @_callee "^Assert\\.(Ignore|Inconclusive|Pass|Skip\\w*|Fail)$"))
((attribute_argument name: (identifier) @_name) @assertion (#eq? @_name "ExpectedResult"))
; An expected exception is an assertion, and one that is added makes a failing test pass.
((attribute name: (identifier) @skip) @assertion (#eq? @skip "ExpectedException"))
((expression_statement) @failure (#match? @failure "^Assert\\.Fail\\("))

((preproc_pragma) @suppression (#match? @suppression "warning\\s+disable"))
((attribute name: (_) @_name) @suppression (#match? @_name "(SuppressMessage|ExcludeFromCodeCoverage)(Attribute)?$"))
([(throw_statement) (throw_expression)] @stub (#match? @stub "(?i)not ?(yet )?implemented|\\btodo\\b"))
(empty_statement) @empty
((invocation_expression function: (_) @_callee) @debug
  (#any-of? @_callee "Console.WriteLine" "Debug.WriteLine" "Debugger.Break"))
