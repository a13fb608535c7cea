# Runs at the start of every Ruby process of a check, and waits for a test runner to load.
# It requires no library: that would fix a version of it before Bundler has chosen one.

module VouchsafeProbe
  IN_RUNNER = "VOUCHSAFE_IN_RUNNER"
  MAX_MESSAGE = 8000
  REPORTS = File.expand_path("../reports", __dir__)
  NAME_OF = Module.instance_method(:name)

  # Writes down what a runner ran, as lines of JSON, one file to a run.
  class Report
    #: (String) -> void
    def initialize(runner)
      @pid = Process.pid
      @file = File.open(File.join(REPORTS, "#{@pid}-#{Random.urandom(4).unpack1('H*')}.events"), "ab")
      @file.sync = true
      write("start", runner)
    end

    #: (String, untyped) -> void
    def write(event, value)
      @file.write("#{json(event => value)}\n") if Process.pid == @pid
    end

    #: (String?, Array[String], String, String, ?Integer?) -> void
    def test(file, names, outcome, message, line = nil)
      # An object's address differs from run to run.
      name = names.map { |part| text(part) }.join("::").gsub(/:0x\h{8,}/, "")
      write("test", file: file, name: name, outcome: outcome, message: message[0, MAX_MESSAGE], line: line)
    end

    # The error's message, and the places outside libraries where it was raised.
    #: (Exception) -> String
    def describe(error)
      own = (error.backtrace || []).grep_v(%r{/gems/|/lib/ruby/|/vendor_ruby/|^<internal:|^/usr/|/ruby/runners/|/ruby/probe\.rb})
      ["#{error.class}: #{text(error.message)}", *own.first(5).map { |place| text(place) }].join("\n")
    end

    private

    #: (untyped) -> String
    def text(value)
      value.to_s.dup.force_encoding("UTF-8").scrub
    end

    #: (untyped) -> String
    def json(value)
      case value
      when Hash then "{#{value.map { |key, inner| "#{json(key)}:#{json(inner)}" }.join(',')}}"
      when Integer then value.to_s
      when nil then "null"
      else "\"#{text(value).gsub(/["\\\x00-\x1f]/) { |char| format('\u%04x', char.ord) }}\""
      end
    end
  end

  class << self
    # The report of the run that is going on.
    attr_reader :report #: Report?

    # Has the block called once the class or module of this name is defined.
    #: (String) { (Module) -> void } -> void
    def after_loading(name, &hook)
      (@hooks ||= {})[name] = hook
    end

    # A pattern for the titles of the tests to run, unless all are to run. They come as a list in JSON.
    #: () -> Regexp?
    def wanted
      return if ENV.key?(IN_RUNNER) || !ENV.key?("VOUCHSAFE_ONLY")

      titles = File.read(ENV["VOUCHSAFE_ONLY"], encoding: "UTF-8").scan(/"((?:\\.|[^"\\])*)"/)
      Regexp.union(titles.flatten.map { |title| title.gsub(/\\(.)/, '\1') })
    end

    # Counts the run that the block makes, unless a test started it. An exception leaves the report cut off.
    #: [T] (String, ^(Report) -> void) { () -> T } -> T
    def count(runner, record)
      return yield if ENV.key?(IN_RUNNER) || @report

      @watch.disable
      @report = Report.new(runner)
      ENV[IN_RUNNER] = "1"
      result = yield
      record.call(@report)
      @report.write("end", {})
      @report = nil
      ENV.delete(IN_RUNNER)
      @watch.enable
      result
    end

    #: () -> void
    def start
      ENV.delete("VOUCHSAFE_SHIM")
      return if ENV.key?(IN_RUNNER)

      File.write(File.join(REPORTS, "probed"), "")
      Dir.glob("runners/*.rb", base: __dir__).sort.each { |script| load File.join(__dir__, script) }
      @watch = TracePoint.new(:end) { |point| @hooks.delete(NAME_OF.bind(point.self).call)&.call(point.self) }
      @watch.enable
    rescue SystemCallError
      # The process runs as another user, or in a sandbox of its own.
    end
  end
end

VouchsafeProbe.start
