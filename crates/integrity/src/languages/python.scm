; Tags for Python. base/tag.rs says what each means.

(comment) @comment
(expression_statement . (string) .) @docs
[(import_statement) (import_from_statement) (future_import_statement)] @import
((expression_statement) @import (#match? @import "^sys\\.path\\."))
(type) @ignored
(assert_statement "," @ignored (_) @ignored)

[(string) (concatenated_string)] @string
(concatenated_string) @concatenation
[(integer) (float)] @number
(true) @true
(false) @false
(none) @null
[(list) (tuple)] @list
(tuple) @tuple
(dictionary) @table
(pair) @entry

(identifier) @identifier @variable
(class_definition name: (_) @name)
(import_from_statement module_name: (relative_import) name: (aliased_import alias: (identifier) @name))
; A module's __getattr__ gives it the names that it compares with, or that it looks up in a table.
((function_definition
   name: (identifier) @_name
   body: (block (if_statement condition: (comparison_operator (string) @name))))
  (#eq? @_name "__getattr__"))
((assignment left: (identifier) @_name right: (dictionary (pair key: (string) @name))) (#match? @_name "^_"))
(function_definition name: (_) @name parameters: (_) @parameters @binding body: (_) @body) @function
(lambda body: (_) @body) @function
(lambda_parameters) @parameters
(return_statement) @return
(block) @block
(parenthesized_expression) @parenthesized

(call function: (_) @callee arguments: (_) @arguments)
(assignment left: (_) @target)
(assignment right: (_) @value)
(augmented_assignment left: (_) @target right: (_) @value) @update

[(if_statement) (for_statement) (while_statement) (try_statement) (match_statement)] @guard
(if_statement condition: (_) @condition consequence: (_) @consequence)
(elif_clause condition: (_) @condition consequence: (_) @consequence)
(while_statement condition: (_) @condition)
(conditional_expression (_) @consequence . "if" . (_) @condition)
(case_clause) @case
(union_pattern) @alternatives
(boolean_operator "or") @or
(boolean_operator "and") @and
(comparison_operator "==") @equality
(comparison_operator "in") @membership
((call function: (_) @_callee) @replacement (#match? @_callee "\\.replace$"))
(raise_statement) @error

; Examples are @pytest.mark.skipif(…), @unittest.expectedFailure, self.skipTest(…) and marks=pytest.mark.xfail.
([(decorator) (expression_statement) (keyword_argument)] @skip
  (#match? @skip "^(@|(pytestmark|marks)\\s*=\\s*)[\\w.]*(?i:skip|xfail|expectedFailure)|^(pytest\\.(skip|xfail|importorskip)|self\\.skipTest)\\("))

(assert_statement) @assertion
; Examples are self.assertEqual(…) and pytest.raises(…).
((call function: (_) @_callee) @assertion (#match? @_callee "^([\\w.]+\\.)?(assert\\w+|raises|warns)$"))
([(expression_statement) (raise_statement)] @failure (#match? @failure "^(\\w+\\.fail\\(|raise AssertionError)"))

; Examples are "# noqa: E501", "# type: ignore" and "# pragma: no cover".
((comment) @suppression
  (#match? @suppression "(?i)#\\s*(noqa\\b|(ruff|flake8):\\s*noqa|(type|pyright|ty):\\s*ignore|mypy:\\s*(ignore|disable)|pylint:\\s*(disable|skip)|nosec\\b|pragma:\\s*no\\s*cover)"))
((raise_statement) @stub (#match? @stub "(?i)not ?(yet )?implemented|unimplemented|\\btodo\\b"))
(pass_statement) @empty
((expression_statement) @empty (#eq? @empty "..."))
; Examples are "@abstractmethod", "@overload" and "class A(Protocol)".
([(decorated_definition) (class_definition)] @abstract
  (#match? @abstract "^@(abc\\.)?(abstract|(typing\\.)?overload)|^class \\w+\\(.*\\b(Protocol|ABC)\\b"))
((call function: (_) @_callee) @debug (#any-of? @_callee "print" "breakpoint" "pdb.set_trace" "pprint"))
