# Counts RSpec's examples. They are written down in the order of their source, whatever order they ran in.

module VouchsafeProbe
  module RSpecRunner
    #: (*untyped) -> Integer
    def run(*)
      wanted = VouchsafeProbe.wanted
      ::RSpec.configuration.full_description = wanted if wanted
      VouchsafeProbe.count("RSpec", RSpecRunner.method(:record)) { super }
    end

    #: (Report) -> void
    def self.record(report)
      ::RSpec.world.example_groups.flat_map(&:descendants).flat_map(&:examples).each do |example|
        data = example.metadata
        # An example without a title is described by its matcher, and only once it has run.
        own = data[:description_args].empty? ? "(unnamed)" : example.description
        groups = example.example_group.parent_groups.reverse.map(&:description).reject(&:empty?)
        file = File.expand_path(data[:rerun_file_path] || data[:file_path], @folder)
        report.test(file, [*groups, own], *outcome(report, example.execution_result), data[:line_number])
      end
      report.write("gap", "stopped before the end of its run") if ::RSpec.world.wants_to_quit
    end

    #: (Report, untyped) -> [String, String]
    def self.outcome(report, result)
      return ["skipped", "did not run"] if result.status.nil? || ::RSpec.configuration.dry_run?

      case result.status
      when :passed then ["passed", ""]
      when :failed then ["failed", report.describe(result.exception)]
      else ["skipped", result.pending_message.to_s]
      end
    end

    @folder = Dir.pwd
  end

  module RSpecReporter
    #: (untyped) -> untyped
    def example_started(example)
      VouchsafeProbe.report&.write("running", example.location)
      super
    end

    # The context is like "An error occurred while loading ./spec/bill_spec.rb."
    #: (Exception, String) -> untyped
    def notify_non_example_exception(error, context)
      report = VouchsafeProbe.report
      # RSpec's own tests, and those of its formatters, make other reporters.
      if report && equal?(::RSpec.configuration.reporter)
        file = context[/loading (\S+\.rb)/, 1]
        report.test(file && File.expand_path(file), file ? [] : [context.lines.first.strip], "setup_error", report.describe(error))
      end
      super
    end
  end

  after_loading("RSpec::Core::Runner") { |runner| runner.prepend(RSpecRunner) }
  after_loading("RSpec::Core::Reporter") { |reporter| reporter.prepend(RSpecReporter) }
end
