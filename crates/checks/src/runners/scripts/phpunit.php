<?php
// Runs at the start of every PHP script of a check, and has PHPUnit write a JUnit report.

namespace VouchsafeProbe;

/** @param list<string> $args */
function option(array $args, string $name): ?string
{
    foreach ($args as $at => $arg) {
        if ($arg === $name || strpos($arg, "$name=") === 0) {
            return $arg === $name ? $args[$at + 1] ?? null : substr($arg, strlen($name) + 1);
        }
    }
    return null;
}

/**
 * The JUnit report that the run asks for itself. PHPUnit writes only one.
 *
 * @param list<string> $args
 */
function ownReport(array $args): ?string
{
    $named = option($args, '--log-junit');
    if ($named !== null) {
        return $named[0] === '/' ? $named : getcwd() . "/$named";
    }
    $config = option($args, '-c') ?? option($args, '--configuration') ?? '.';
    $files = array_filter([$config, "$config/phpunit.xml", "$config/phpunit.dist.xml", "$config/phpunit.xml.dist"], 'is_file');
    if (!$files || array_intersect($args, ['--no-configuration', '--no-logging'])) {
        return null;
    }
    $file = (string) realpath(reset($files));
    $text = (string) preg_replace('/<!--.*?-->/s', '', (string) file_get_contents($file));
    // It is `<junit outputFile="a.xml"/>`, or before PHPUnit 9.3 `<log type="junit" target="a.xml"/>`.
    if (!preg_match('/<(?:junit|log(?=[^>]*type=.junit))\s[^>]*?(?:outputFile|target)=["\']([^"\']+)/', $text, $found)) {
        return null;
    }
    return $found[1][0] === '/' ? $found[1] : dirname($file) . "/$found[1]";
}

function addArgument(string $argument): void
{
    array_splice($_SERVER['argv'], 1, 0, [$argument]);
    $_SERVER['argc'] += 1;
}

function attach(string $reports): void
{
    $args = $_SERVER['argv'] ?? [];
    $runsNoTests = preg_grep('/^(-h|--help|--(atleast-|check-)?version|--list-.*|--(generate|migrate)-configuration|--warm-coverage-cache)$/', $args);
    $isPhpunit = preg_match('/^phpunit([-\d.]*\.phar)?$/', basename($args[0] ?? ''));
    if (!$isPhpunit || $runsNoTests || getenv('VOUCHSAFE_IN_RUNNER') || !@touch("$reports/probed")) {
        return;
    }
    // An empty report stands if the process is killed.
    $ours = "$reports/" . getmypid() . '-' . bin2hex(random_bytes(4)) . '.phpunit';
    touch($ours);
    putenv('VOUCHSAFE_IN_RUNNER=1');
    $_SERVER['VOUCHSAFE_IN_RUNNER'] = '1';
    $only = getenv('VOUCHSAFE_ONLY');
    if ($only && option($args, '--filter') === null) {
        addArgument('--filter=/::(' . implode('|', json_decode((string) file_get_contents($only))) . ')\b/');
    }
    $theirs = ownReport($args);
    if ($theirs === null) {
        addArgument("--log-junit=$ours");
        return;
    }
    $began = time();
    register_shutdown_function(static function () use ($theirs, $ours, $began): void {
        clearstatcache();
        if (is_file($theirs) && filemtime($theirs) >= $began - 1) {
            copy($theirs, $ours);
        }
    });
}

/** The script of the user's settings that this one has taken the place of. */
function displaced(): string
{
    $script = '';
    foreach (array_map('trim', explode(',', php_ini_loaded_file() . ',' . php_ini_scanned_files())) as $file) {
        if (is_file($file) && basename($file) !== 'vouchsafe.ini') {
            $script = @parse_ini_file($file)['auto_prepend_file'] ?? $script;
        }
    }
    return $script === __FILE__ ? '' : $script;
}

attach(dirname(__DIR__) . '/reports');
if (displaced() !== '') {
    require displaced();
}
