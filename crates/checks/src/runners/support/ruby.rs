//! The script that every Ruby process of a check loads, to count the tests of RSpec and minitest.

use vouchsafe_host::error::Result;

use super::probes::Probes;

/// Adds the script of one runner, which `probe.rb` loads.
pub fn attach(probes: &mut Probes, name: &str, text: &str) -> Result<()> {
    probes.write(&format!("ruby/runners/{name}"), text)?;
    let probe = probes.write("ruby/probe.rb", include_str!("../scripts/probe.rb"))?;
    let option = format!("-r{}", probe.display());
    // RUBYOPT has no quoting.
    if !option.contains(char::is_whitespace) {
        probes.keep("RUBYOPT", option, " ");
        probes.shim("ruby");
        probes.shim("bundle");
    }
    Ok(())
}
