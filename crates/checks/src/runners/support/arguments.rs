//! Looks at the arguments of a relayed call, and changes them.

use std::ffi::OsString;

/// Whether one of `options` is there, alone or with `=value`.
pub fn has(args: &[OsString], options: &[&str]) -> bool {
    args.iter().filter_map(|arg| arg.to_str()?.split('=').next()).any(|arg| options.contains(&arg))
}

pub fn position(args: &[OsString], option: &str) -> Option<usize> {
    args.iter().position(|arg| has(std::slice::from_ref(arg), &[option]))
}

/// The value of `option`, after `=` or in the next argument.
pub fn value(args: &[OsString], option: &str) -> Option<String> {
    let at = position(args, option)?;
    match args[at].to_str()?.split_once('=') {
        Some((_, value)) => Some(value.to_owned()),
        None => Some(args.get(at + 1)?.to_str()?.to_owned()),
    }
}

/// Takes out `option` with its value.
pub fn remove(args: &mut Vec<OsString>, option: &str) {
    while let Some(at) = position(args, option) {
        let length = if args[at] == option { 2 } else { 1 };
        args.drain(at..args.len().min(at + length));
    }
}

/// The first word from `start` that is neither an option nor the value of one of `with_values`, and its place.
pub fn subcommand<'a>(args: &'a [OsString], start: usize, with_values: &[&str]) -> Option<(usize, &'a str)> {
    (start..args.len())
        .filter(|at| *at == 0 || !with_values.iter().any(|option| args[at - 1] == *option))
        .filter_map(|at| Some((at, args[at].to_str()?)))
        .find(|(_, word)| !word.starts_with(['-', '+']))
}
