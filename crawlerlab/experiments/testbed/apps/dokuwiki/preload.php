<?php
// Replaces Debian's, so that configuration and data come from this run's state.
define('DOKU_CONF', getenv('TESTBED_STATE') . '/conf/');
