<?php
// LocalSettings.php, with the address and every path taken from this run.

$wgSitename = 'Testbed';
$wgServer = 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1');
$wgScriptPath = '';
$wgUsePathInfo = false;
$wgSecretKey = str_repeat('0', 64);

$wgDBtype = 'sqlite';
$wgDBname = 'wiki';
$wgSQLiteDataDir = getenv('TESTBED_STATE');
$wgCacheDirectory = getenv('TESTBED_STATE') . '/cache';
$wgUploadDirectory = getenv('TESTBED_STATE') . '/images';

// No caches that expire, which would let the clock choose what runs.
$wgMainCacheType = $wgParserCacheType = $wgMessageCacheType = CACHE_NONE;
$wgSessionCacheType = CACHE_DB;
$wgRCMaxAge = 100 * 365 * 86400;
$wgDefaultUserOptions['rcdays'] = 100 * 365;

$wgPingback = $wgUseInstantCommons = $wgEnableEmail = false;
$wgJobRunRate = 0;

wfLoadSkin('Vector');
$wgDefaultSkin = 'vector';
