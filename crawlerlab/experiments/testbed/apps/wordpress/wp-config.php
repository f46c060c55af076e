<?php
// Replaces Debian's, with the address and the database taken from this run.

define('DB_NAME', 'testbed');
define('DB_USER', 'testbed');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:' . getenv('TMPDIR') . '/mariadb.sock');
define('DB_CHARSET', 'utf8mb4');
$table_prefix = 'wp_';

define('WP_HOME', 'http://' . $_SERVER['HTTP_HOST']);
define('WP_SITEURL', WP_HOME);
define('COOKIEHASH', 'testbed');  // by default it follows the port
define('WP_DEFAULT_THEME', 'twentytwentyone');

// Runs share the code, so none may write to it.
define('DISALLOW_FILE_MODS', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);

// WordPress adopts hooks that it finds in this form when it starts.
foreach ([
    'pre_http_request' => fn () => new WP_Error('testbed', 'The testbed calls out to nothing.'),
    'pre_wp_mail' => fn () => true,
    'pre_option_upload_path' => fn () => getenv('TESTBED_STATE') . '/uploads',
    'pre_option_show_avatars' => fn () => 0,
    'admin_email_check_interval' => fn () => 0,
    'init' => fn () => remove_action('wp_head', 'print_emoji_detection_script', 7),
] as $hook => $function) {
    $GLOBALS['wp_filter'][$hook][10][] = ['function' => $function, 'accepted_args' => 0];
}
unset($hook, $function);

defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
