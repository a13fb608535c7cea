//! Code without its comments and its layout, so that two versions can be compared.

use vouchsafe_core::pattern;

use crate::languages::{Node, Source, Tag};

/// The shape of a file, without the tests that it embeds. The order of its imports is layout.
pub fn of_product(source: &Source) -> Vec<String> {
    let tests = source.test_ranges();
    let is_test = |node: &Node| node.starts_in(&tests);
    let (imports, others): (Vec<_>, Vec<_>) = source.root.parts().partition(|part| part.has(Tag::Import));
    // Each import stays whole, since a name that moves to another one means other code.
    let sorted = |import| {
        let mut tokens = of(import, &is_test);
        tokens.sort();
        tokens
    };
    let mut imports: Vec<_> = imports.into_iter().map(sorted).collect();
    imports.sort();
    let mut shape = imports.concat();
    shape.extend(others.into_iter().flat_map(|part| of(part, &is_test)));
    shape
}

/// The tokens of a node, with brackets that show how they nest.
pub fn of(node: &Node, is_left_out: &dyn Fn(&Node) -> bool) -> Vec<String> {
    let mut shape = Vec::new();
    add(node, is_left_out, &mut shape);
    shape
}

fn add(node: &Node, is_left_out: &dyn Fn(&Node) -> bool, shape: &mut Vec<String>) {
    if node.is_prose() || is_left_out(node) {
        return;
    }
    let text = node.text().trim();
    if node.has(Tag::String) && !node.has(Tag::Concatenation) {
        // In some languages only one kind of quote fills in variables.
        let quote = if text.contains('$') || text.contains("#{") { "'" } else { "\"" };
        shape.push(text.replace('\'', quote).replace("\r\n", "\n"));
    } else if node.has(Tag::Parenthesized) {
        node.parts().for_each(|part| add(part, is_left_out, shape));
    } else if !node.children.is_empty() {
        shape.push("(".to_owned());
        node.children.iter().for_each(|child| add(child, is_left_out, shape));
        shape.push(")".to_owned());
    } else if !["", ",", ";", "(", ")", "\\"].contains(&text) {
        // Formatters add and remove those signs, and the nesting shows what they mean.
        shape.push(text.to_owned());
    }
}

/// The words of a file in a language that has no grammar here, without the usual kinds of comment.
pub fn of_text(text: &str) -> Vec<String> {
    let comment = pattern!(r"(?m)(^|\s)(/\*(?s:.*?)\*/|(#|//+|--)([ \t\r].*)?$)|^\s*//.*");
    comment.replace_all(text, " ").split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::languages::parse;

    fn is_same(path: &str, old: &str, new: &str) -> bool {
        let shape = |text| parse(path, text).map_or_else(|| of_text(text), |source| of_product(&source));
        shape(old) == shape(new)
    }

    #[test]
    fn comments_layout_and_embedded_tests_are_no_change() {
        for (path, old, new) in [
            (
                "a.py",
                "def f(a, b): return g('x', a)\n",
                "def f(\r\n  a,\r\n  b,\r\n):\r\n  \"Doc.\"\r\n  return (g(\"x\", a))  # why\r\n",
            ),
            ("a.py", "import b\nimport a\n", "import a\nimport b\n"),
            ("a.py", "from a import g, f\n", "from a import f, g\n"),
            ("a.py", "", "# A package.\n"),
            (
                "a.js",
                "const f = (a) => { return [a] }",
                "/** Doc. */\nconst f = (a) => {\n  return [a,];\n};\n",
            ),
            (
                "a.go",
                "package a\nfunc F() int { return 1 }",
                "package a\n\n// F is one.\nfunc F() int {\n\treturn 1\n}\n",
            ),
            ("a.rs", "fn f() {}", "/// Doc.\nfn f() {}\n#[cfg(test)]\nmod tests { #[test] fn t() {} }"),
            ("a.sh", "echo $#\n", "# Counts.\n  echo  $# # here\n"),
            ("a.kt", "val a = 1", "/* One,\n or so. */\nval a = 1 // one"),
        ] {
            assert!(is_same(path, old, new), "{new}");
        }
    }

    #[test]
    fn what_only_looks_like_layout_is_a_change() {
        for (path, old, new) in [
            ("a.py", "if a:\n  b()\nc()\n", "if a:\n  b()\n  c()\n"),
            ("a.py", "x = '{a}'", "x = f'{a}'"),
            ("a.py", "x = 'a b'", "x = 'a  b'"),
            ("a.py", "x = (a + b) * c", "x = a + b * c"),
            ("a.py", "x = (a)", "x = (a,)"),
            ("a.py", "x = 1", "x = 1.0"),
            ("a.py", "from a import f, g\nfrom b import h", "from a import g\nfrom b import f, h"),
            ("a.js", "x = '// a'", "x = '// b'"),
            ("a.rb", "x = '#{a}'", "x = \"#{a}\""),
            ("a.sh", "ls --all", "ls --almost-all"),
        ] {
            assert!(!is_same(path, old, new), "{new}");
        }
    }
}
