; Tags for Ruby. base/tag.rs says what each means.

(comment) @comment
((call !receiver method: (identifier) @_callee) @import (#any-of? @_callee "require" "require_relative" "load"))
; With this, a block in braces reads as one in do and end does.
(block ["{" "}"] @ignored)
(heredoc_beginning) @ignored
((call method: (identifier) @_callee @ignored arguments: (argument_list . (string) @ignored) block: (_))
  (#match? @_callee "^[xf]?(it|specify|example|scenario|test|describe|context|feature)$"))

[(string) (chained_string) (bare_string) (heredoc_body) (regex) (character) (simple_symbol) (delimited_symbol)
 (bare_symbol)] @string
(chained_string) @concatenation
[(integer) (float) (rational)] @number
(true) @true
(false) @false
(nil) @null
(array) @list @tuple
[(string_array) (symbol_array)] @list @array
[(hash) (case)] @table
(pair) @entry

[(identifier) (instance_variable) (class_variable) (global_variable)] @identifier @variable
[(constant) (hash_key_symbol)] @identifier
(self) @variable
(class name: (_) @name)
(module name: (_) @name)
(alias name: (_) @name)
((call !receiver method: (identifier) @_callee arguments: (argument_list (simple_symbol) @name))
  (#match? @_callee "^attr_(reader|writer|accessor)$"))
((call !receiver method: (identifier) @_callee arguments: (argument_list . (simple_symbol) @name))
  (#any-of? @_callee "define_method" "alias_method"))
((call !receiver method: (identifier) @_callee arguments: (argument_list . (simple_symbol) @name @ignored) @wrapper)
  (#eq? @_callee "let"))

(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
[(block) (do_block)] @function
(method body: (_) @body)
(singleton_method body: (_) @body)
(block body: (block_body) @body)
(do_block body: (body_statement) @body)
[(method_parameters) (block_parameters) (lambda_parameters)] @parameters @binding
(return) @return
(return (argument_list) @wrapper)
[(body_statement) (block_body) (then) (else) (do)] @block
(parenthesized_statements) @parenthesized

(call receiver: (_) @callee)
(call method: (_) @callee)
(call arguments: (argument_list) @arguments)
(assignment left: (_) @target right: (_) @value)
(operator_assignment left: (_) @target right: (_) @value) @update

[(if) (unless) (if_modifier) (unless_modifier) (while) (until) (while_modifier) (until_modifier) (for) (case)
 (begin) (rescue_modifier)] @guard
(if condition: (_) @condition consequence: (then) @consequence)
(elsif condition: (_) @condition consequence: (then) @consequence)
(if_modifier body: (_) @consequence condition: (_) @condition)
(conditional condition: (_) @condition consequence: (_) @consequence)
(unless condition: (_) @condition)
(unless_modifier condition: (_) @condition)
(while condition: (_) @condition)
[(when) (in_clause)] @case
(alternative_pattern) @alternatives
(range) @range
(binary operator: ["||" "or"]) @or
(binary operator: ["&&" "and"]) @and
(binary operator: "==") @equality
((call method: (identifier) @_callee) @equality (#any-of? @_callee "eql?" "equal?"))
((call method: (identifier) @_callee) @replacement (#any-of? @_callee "sub" "gsub"))
((call !receiver method: (identifier) @_callee) @error (#any-of? @_callee "raise" "fail"))

((method name: (identifier) @_name) @test (#match? @_name "^test_"))
((call !receiver method: (identifier) @_callee block: (_)) @test
  (#match? @_callee "^[xf]?(it|its|specify|example|scenario|test)$"))
((method name: (identifier) @_name) @setup (#match? @_name "^((before_|after_)?(setup|teardown)|run)$"))

; Examples are xit, skip "why", skip unless linux? and pending: true.
((call !receiver method: (identifier) @skip block: (_))
  (#match? @skip "^x(it|specify|example|scenario|describe|context|feature)$"))
((call !receiver method: (identifier) @_callee) @skip (#any-of? @_callee "skip" "pending" "omit"))
([(body_statement (identifier) @skip) (block_body (identifier) @skip) (then (identifier) @skip)
  (if_modifier body: (identifier) @skip)]
  (#any-of? @skip "skip" "pending" "omit"))
([(unless_modifier body: (_) @_body) (unless consequence: (then . (_) @_body .) !alternative)] @skip
  (#match? @_body "^(skip|pending|omit)\\b"))
((call method: (identifier) @_callee arguments: (argument_list [(pair) (simple_symbol)] @skip) block: (_))
  (#match? @_callee "^(it|specify|example|scenario|describe|context|feature)$")
  (#match? @skip "^:?(skip|pending|if|unless)\\b"))

; Examples are assert_equal 1, a, expect(a).to eq 1 and _(a).must_equal 1.
((call method: (identifier) @_callee) @assertion (#match? @_callee "^(assert|refute|must_|wont_|should(_not)?$)"))
((call receiver: (_) @_subject method: (identifier) @_callee) @assertion
  (#match? @_subject "^(expect|is_expected)") (#any-of? @_callee "to" "not_to" "to_not"))
((unless_modifier body: (_) @_body) @assertion (#match? @_body "^(flunk|raise|fail|abort|exit)\\b"))
((call !receiver method: (identifier) @_callee) @failure (#any-of? @_callee "flunk" "raise" "fail" "abort"))

; Examples are "# rubocop:disable Style/For" and "# :nocov:".
((comment) @suppression (#match? @suppression "#\\s*((rubocop|standard)\\s*:\\s*(disable|todo)|:nocov:|typed:\\s*ignore)"))
((call !receiver) @stub (#match? @stub "^(raise|fail)\\b(?is:.*(not ?(yet )?implemented|unimplemented|\\btodo\\b))"))
(empty_statement) @empty
((call) @debug (#match? @debug "^(pp?[ (]|binding\\.(pry|irb)$)"))
