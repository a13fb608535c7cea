use proptest::prelude::*;

use super::{File, Renames};

fn files(path: &str, texts: [&str; 2]) -> [Vec<File>; 2] {
    texts.map(|text| vec![File { path: path.to_owned(), text: text.into() }])
}

/// The base's test, as it is replayed.
fn replayed(extension: &str, product: [&str; 2], tests: [&str; 2]) -> String {
    let path = format!("a.{extension}");
    Renames::find(&files(&path, product), &[], &files(&path, tests)).apply(&path, tests[0])
}

/// The change replaces `first` everywhere.
fn after_replacing(extension: &str, product: &str, test: &str) -> String {
    let [new_product, new_test] = [product, test].map(|text| text.replace("first", "счёт"));
    replayed(extension, [product, &new_product], [test, &new_test])
}

#[test]
fn every_kind_of_declaration_is_followed() {
    for (extension, product, test) in [
        (
            "py",
            "def first(t): return t\n__all__ = ['first']",
            "from a import first\nassert first(4) == f'{first(2)}'",
        ),
        ("py", "def __getattr__(name):\n    if name == 'first':\n        return g", "assert a.first(4)"),
        ("py", "_LAZY = {'first': 'b'}", "patch('a.first')\nmonkeypatch.setattr(a, 'first', 1)"),
        ("py", "class A:\n    def __init__(self):\n        self.first = 1", "assert A().first == 1"),
        ("js", "exports.first = share.bind(null, 2)", "const f = a.first.bind(a); jest.spyOn(a, 'first')"),
        ("js", "module.exports = { first: share }", "const { first } = require('./a')"),
        ("ts", "export { share as first }; export enum E { B }", "import { first } from './a'; first(1)"),
        (
            "rs",
            "pub const first: u8 = 1;",
            "/// assert!(first > 0);\n#[test] fn a() { assert_eq!(first, 1); }",
        ),
        ("go", "package a\nfunc (b B) first() int { return 1 }", "package a\nvar x = b.first()"),
        ("java", "class first { }", "class T { int a = new first().b(); }"),
        ("cs", "class A { public int first { get; } }", "class T { int a = new A().first; }"),
        ("rb", "class A\n  attr_reader :first\nend", "allow(a).to receive(:first)\na.first"),
        ("php", "<?php class A { const first = 1; }", "<?php assert(A::first === 1);"),
        ("h", "#define first 3", "#define TWICE (first * 2)\nint a = first;"),
        ("cc", "int *A::first(int n) { return 0; }", "int *a = b.first(1);"),
        ("bats", "first() {\r\n  echo \"$1\"\r\n}", "run first 4\n[ \"$(first 4)\" = 4 ]\nbash -c 'first 1'"),
        ("kt", "fun first(t: Int) = t", "assertEquals(4, first(4))"),
    ] {
        assert_eq!(after_replacing(extension, product, test), test.replace("first", "счёт"), "{product}");
    }
}

#[test]
fn what_a_test_expects_and_what_it_is_called_stay() {
    for (extension, product, test, expected) in [
        ("py", "def first(): return 'first'", "assert first() == 'first'", "assert счёт() == 'first'"),
        ("js", "function first() {}", "it('first', () => first())", "it('first', () => счёт())"),
        ("rb", "def first = :first", "assert_equal :first, first", "assert_equal :first, счёт"),
        (
            "bats",
            "first() { echo first; }",
            "run first\n[ $output = first ]",
            "run счёт\n[ $output = first ]",
        ),
        ("bats", "first() { :; }", "@test \"first\" { first; }", "@test \"first\" { счёт; }"),
    ] {
        assert_eq!(after_replacing(extension, product, test), expected);
    }
}

#[test]
fn a_word_that_also_means_something_else_stays_where_the_change_left_it() {
    let product = [
        "class A:\n def size(s): 1\nclass B:\n def size(s): 2",
        "class A:\n def n(s): 1\nclass B:\n def size(s): 2",
    ];
    let old = "from size import A\nassert a.size() == b.size() == 1";
    let new = "from size import A\nassert a.n() == b.size() == 2";
    assert_eq!(replayed("py", product, [old, new]), new.replace('2', "1"));
}

#[test]
fn a_name_with_signs_in_it_is_one_name() {
    let tests = ["assert a.is_empty", "assert a.empty?"];
    assert_eq!(replayed("rb", ["def is_empty = 1", "def empty? = 1"], tests), tests[1]);
    let product = ["get-first() { echo get-first; }", "bill::first() { echo bill::first; }"];
    let tests = ["run get-first 4\n[ $output = get-first ]", "run bill::first 4\n[ $output = bill::first ]"];
    assert_eq!(replayed("bats", product, tests), "run bill::first 4\n[ $output = get-first ]");
}

#[test]
fn another_name_in_the_same_place_is_not_always_a_rename() {
    for (old, new, [from, to]) in [
        ("def f(): raise KeyError()", "def f(): raise OSError()", ["KeyError", "OSError"]),
        ("def f(): return State.Open", "def f(): return State.Shut", ["Open", "Shut"]),
        ("def a(): return 1", "def a(): return 1\ndef b(): return 2", ["a", "b"]),
        ("Open = 1\nShut = 2", "Active = 1\nDone = 2", ["Open", "Done"]),
        ("def f():\n a = 1", "def f():\n b = 1", ["a", "b"]),
    ] {
        let tests = [from, to].map(|name| format!("assert f() is {name}"));
        assert_eq!(replayed("py", [old, new], [&tests[0], &tests[1]]), tests[0], "{new}");
    }
}

#[test]
fn two_names_do_not_become_one() {
    let renamed =
        replayed("py", ["def a(): 1\ndef b(): 2", "def c(): 1"], ["assert a() == b()", "assert c() == c()"]);
    assert_eq!(renamed, "assert c() == b()");
}

#[test]
fn a_moved_file_is_followed_as_the_tests_spell_it() {
    for (from, to, old, new) in [
        (
            "src/bill.py",
            "src/money/bill.py",
            "from bill import a\nbill = a()",
            "from money.bill import a\nbill = a()",
        ),
        ("bill/a.py", "money/a.py", "import bill.a\nbill.a.f()", "import money.a\nmoney.a.f()"),
        (
            "bill.js",
            "to-pay/index.js",
            "const bill = require('../bill')",
            "const bill = require('../to-pay')",
        ),
        ("lib/bill.rb", "lib/invoice.rb", "require 'bill'\nget '/bill'", "require 'invoice'\nget '/bill'"),
        ("share.sh", "bin/share.sh", "[ $(sh share.sh) = 1 ]", "[ $(sh bin/share.sh) = 1 ]"),
    ] {
        let moves = [[from.to_owned(), to.to_owned()]];
        let renames = Renames::find(&Default::default(), &moves, &files(from, [old, new]));
        assert_eq!(renames.apply(from, old), new);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn nothing_but_the_name_changes(
        test in r#"( first |é|\u{301}|::|[-./?!$(){}"'= \n]|[0-9]){0,30}"#,
        extension in prop::sample::select(&["py", "bats"][..]),
    ) {
        let renamed = after_replacing(extension, "def first(): pass", &test);
        prop_assert_eq!(renamed.replace("счёт", "first"), test);
    }
}
