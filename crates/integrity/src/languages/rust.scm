; Tags for Rust. base/tag.rs says what each means.

[(line_comment) (block_comment)] @comment
[(use_declaration) (extern_crate_declaration)] @import
(mod_item !body) @import
(type_arguments) @ignored

[(string_literal) (raw_string_literal) (char_literal)] @string
[(integer_literal) (float_literal)] @number
((boolean_literal) @true (#eq? @true "true"))
((boolean_literal) @false (#eq? @false "false"))
((identifier) @null (#eq? @null "None"))
[(array_expression) (tuple_expression) (token_tree)] @list
(tuple_expression) @tuple
(match_block) @table

(identifier) @identifier @variable
[(type_identifier) (field_identifier) (shorthand_field_identifier)] @identifier
(self) @variable
(function_signature_item name: (_) @name)
(struct_item name: (_) @name)
(enum_item name: (_) @name)
(union_item name: (_) @name)
(type_item name: (_) @name)
(trait_item name: (_) @name)
(mod_item name: (_) @name)
(macro_definition name: (_) @name)
(field_declaration name: (_) @name)
(enum_variant name: (_) @name)
(use_declaration (visibility_modifier) argument: (use_as_clause alias: (identifier) @name))

(function_item name: (_) @name body: (_) @body) @function
(closure_expression body: (_) @body) @function
[(parameters) (closure_parameters)] @parameters @binding
(return_expression) @return
(block) @block
(parenthesized_expression) @parenthesized

(call_expression function: (_) @callee arguments: (_) @arguments)
(macro_invocation macro: (_) @callee)
(assignment_expression left: (_) @target right: (_) @value)
(compound_assignment_expr left: (_) @target right: (_) @value) @update
(let_declaration pattern: (_) @target)
(let_declaration value: (_) @value)
(const_item name: (_) @name @target)
(const_item value: (_) @value)
(static_item name: (_) @name @target)
(static_item value: (_) @value)

[(if_expression) (for_expression) (while_expression) (try_expression) (match_expression)] @guard
(if_expression condition: (_) @condition consequence: (_) @consequence)
(while_expression condition: (_) @condition)
(match_arm) @case
(match_pattern condition: (_) @condition)
(or_pattern) @alternatives
(range_pattern) @range
(binary_expression operator: "||") @or
(binary_expression operator: "&&") @and
(binary_expression operator: "==") @equality
((call_expression function: (_) @_callee) @replacement (#match? @_callee "\\.replace$"))
((identifier) @error (#any-of? @error "panic" "Err"))

; Examples are #[ignore = "why"] and #[cfg_attr(miri, ignore)].
((attribute_item) @skip (#match? @skip "^#\\[\\s*(cfg_attr\\((?s:.*),\\s*)?ignore\\b"))

; Examples are assert_eq!(…), pretty_assertions::assert_eq!(…) and #[should_panic].
((macro_invocation macro: (_) @_callee) @assertion (#match? @_callee "^(\\w+::)*(debug_|prop_)?assert\\w*$"))
((call_expression function: (_) @_callee) @assertion (#match? @_callee "^(\\w+::)*assert\\w*$"))
((attribute_item) @assertion (#match? @assertion "should_panic"))
([(expression_statement) (macro_invocation)] @failure (#match? @failure "^panic!"))

; Examples are #[allow(dead_code)] and #![cfg_attr(test, expect(unused))].
([(attribute_item) (inner_attribute_item)] @suppression
  (#match? @suppression "^#!?\\[\\s*(cfg_attr\\(.*,\\s*)?(allow|expect)\\("))
((macro_invocation) @stub (#match? @stub "^(todo|unimplemented)!|^panic!(?is:.*(not ?(yet )?implemented|unimplemented|\\btodo\\b))"))
(empty_statement) @empty
((macro_invocation) @debug (#match? @debug "^dbg!"))
