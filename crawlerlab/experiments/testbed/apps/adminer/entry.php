<?php
// Adminer, tied to this run's database whatever server a URL or a form names.

if (array_intersect_key($_GET, array_flip(['sqlite', 'sqlite2', 'pgsql', 'oracle', 'mssql', 'mongo', 'elastic']))) {
    http_response_code(403);
    exit('Only the testbed database is open.');
}

function adminer_object()
{
    return new class extends Adminer {
        public function credentials()
        {
            return ['localhost:' . getenv('TMPDIR') . '/mariadb.sock', 'testbed', ''];
        }

        public function login($login, $password)
        {
            return true;
        }
    };
}

$_COOKIE['adminer_version'] = '0';  // or its pages ask the project's site for the newest
include './main.php';
