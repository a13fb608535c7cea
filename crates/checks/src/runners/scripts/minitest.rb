# Counts minitest's tests. They are written down in the order of their names, whatever order they ran in.

module VouchsafeProbe
  module MinitestRun
    STARTED = [] #: Array[String]
    RESULTS = [] #: Array[untyped]

    #: (?Array[String]) -> untyped
    def run(args = [])
      # A filter of the command's own comes later, and takes the place of this one.
      wanted = VouchsafeProbe.wanted
      args = ["--name=/#{wanted.source}/", *args] if wanted
      VouchsafeProbe.count("minitest", MinitestRun.method(:record)) { super(args) }
    end

    #: (Report) -> void
    def self.record(report)
      RESULTS.sort_by { |result| [result.klass.to_s, result.name.to_s] }.each do |result|
        file, line = result.source_location
        # A spec's method is numbered, as in `test_0001_keeps the rest`.
        names = [result.klass, result.name.to_s.sub(/\Atest_\d{4}_/, "")]
        outcome = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
        error = result.failure.respond_to?(:error) ? result.failure.error : result.failure
        report.test(file && File.expand_path(file, @folder), names, outcome, error ? report.describe(error) : "", line&.abs)
      end
      report.write("gap", "was interrupted before the end of its run") if STARTED.size > RESULTS.size
      [STARTED, RESULTS].each(&:clear)
    end

    @folder = Dir.pwd
  end

  # The run's own reporter is the first that starts. Tests of reporters make others.
  module MinitestReporter
    #: () -> untyped
    def start
      @vouchsafe = VouchsafeProbe.report if MinitestRun::STARTED.empty?
      super
    end

    #: (Class, String) -> untyped
    def prerecord(suite, name)
      if defined?(@vouchsafe) && @vouchsafe
        MinitestRun::STARTED << name
        @vouchsafe.write("running", "#{suite.name}::#{name}")
      end
      super
    end

    #: (untyped) -> untyped
    def record(result)
      MinitestRun::RESULTS << result if defined?(@vouchsafe) && @vouchsafe
      super
    end
  end

  after_loading("Minitest::CompositeReporter") do |reporter|
    # Before version 5.11 there are no results to read.
    next unless defined?(::Minitest::Result)

    reporter.prepend(MinitestReporter)
    ::Minitest.singleton_class.prepend(MinitestRun)
  end
end
