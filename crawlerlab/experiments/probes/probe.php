<?php
/**
 * Appends one record of executed lines to $TESTBED_COVERAGE for each request, using pcov or
 * else Xdebug. It adds nothing to the response.
 *
 * Give this file to `php -S` as the router script, or to any server as auto_prepend_file.
 */

final class CrawlerlabProbe
{
    public static ?self $running = null;
    private array $record;
    private string $source;
    private string $log;

    public function __construct()
    {
        $this->source = realpath(getenv('TESTBED_SOURCE')) . '/';
        $this->log = getenv('TESTBED_COVERAGE');
        $this->record = [
            'visit' => $_SERVER['HTTP_X_CRAWLERLAB_VISIT'] ?? '',
            'target' => $_SERVER['REQUEST_URI'] ?? '',
            'probe' => extension_loaded('pcov') ? 'pcov' : 'xdebug',
        ];
        // Registered from a shutdown hook, the writer runs after the application's own hooks.
        register_shutdown_function(fn () => register_shutdown_function([$this, 'write']));
        extension_loaded('pcov') ? \pcov\start() : xdebug_start_code_coverage();
    }

    // A hook that calls exit cancels the later hooks, but not the destructors.
    public function __destruct()
    {
        $this->write();
    }

    public function write(): void
    {
        if (isset($this->record['lines'])) {
            return;
        }
        $lines = [];
        foreach ($this->collect() as $file => $states) {
            if (str_starts_with($file, $this->source) && $executed = array_keys($states, 1)) {
                $lines[substr($file, strlen($this->source))] = $executed;
            }
        }
        $this->record['lines'] = (object) $lines;
        $text = json_encode($this->record, JSON_UNESCAPED_SLASHES | JSON_INVALID_UTF8_SUBSTITUTE);
        file_put_contents($this->log, "$text\n", FILE_APPEND | LOCK_EX);
    }

    private function collect(): array
    {
        if (!extension_loaded('pcov')) {
            return xdebug_get_code_coverage();
        }
        \pcov\stop();
        return \pcov\collect();
    }
}

CrawlerlabProbe::$running = new CrawlerlabProbe();

// As a router: let the server answer as it would have without one.
return false;
