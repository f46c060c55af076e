<?php
// Configures DokuWiki in the current folder and fills it from documents.json.

$folders = 'attic cache index locks log media/images media_attic media_meta meta pages tmp';
foreach (explode(' ', $folders) as $folder) {
    mkdir("data/$folder", 0777, true);
}
mkdir('conf');
foreach (glob('/etc/dokuwiki/{*.conf,dokuwiki.php,license.php,mediameta.php,manifest.json}', GLOB_BRACE) as $file) {
    copy($file, 'conf/' . basename($file));
}
file_put_contents('conf/acl.auth.php', "* @ALL 8\n");
file_put_contents('conf/users.auth.php', '');
file_put_contents('conf/local.php', <<<'PHP'
    <?php
    $conf['title'] = 'Testbed';
    $conf['savedir'] = getenv('TESTBED_STATE') . '/data';
    $conf['useacl'] = 1;
    $conf['superuser'] = '@admin';
    $conf['recent_days'] = 36500;
    $conf['updatecheck'] = $conf['dnslookups'] = $conf['fetchsize'] = $conf['jquerycdn'] = 0;
    // Its caches go by file times in whole seconds, which would let the clock choose what runs.
    $conf['cachetime'] = -1;
    PHP);

$documents = json_decode(file_get_contents('documents.json'), true);

define('DOKU_INC', getenv('TESTBED_CODE') . '/');
define('NOSESSION', 1);
require DOKU_INC . 'inc/init.php';

const EXTRAS = [
    'none' => '',
    'table' => "^ Place ^ Depth ^\n| North | 12 |\n| South || \n",
    'list' => "  * **One**\n    * //Two//\n  - Three\n",
    'code' => "<code python depth.py>\nprint(12 * 3)\n</code>\n",
    'quote' => "> A quotation :-) -> \"more\"\n\n{{images:logo.png?32|A logo}}\n",
    'footnote' => "A claim((And its source.)) about [[a missing page]].\n",
];

function page_id(array $document): string
{
    return cleanID("{$document['topic']}:{$document['title']}");
}

function page_link(array $document): string
{
    return '  * [[:' . page_id($document) . "|{$document['title']}]]\n";
}

// What saveWikiText does, but with a date of our choosing.
function save_page(string $id, string $text, int $date, string $author): void
{
    $type = page_exists($id) ? DOKU_CHANGE_TYPE_EDIT : DOKU_CHANGE_TYPE_CREATE;
    $growth = strlen($text) - strlen(rawWiki($id));
    $_SERVER['REMOTE_USER'] = $author;
    io_saveFile(wikiFN($id), $text);
    touch(wikiFN($id), $date);
    clearstatcache();
    io_saveFile(wikiFN($id, $date), $text);
    addLogEntry($date, $id, $type, 'Seeded', '', null, $growth);
}

copy(DOKU_INC . 'lib/tpl/dokuwiki/images/logo.png', mediaFN('images:logo.png'));
touch(mediaFN('images:logo.png'), $documents[0]['date']);

$topics = [];
foreach ($documents as $document) {
    $text = "====== {$document['title']} ======\n\n";
    foreach ($document['paragraphs'] as $number => $paragraph) {
        $text .= '===== Part ' . ($number + 1) . " =====\n\n$paragraph\n\n";
    }
    if ($document['revised']) {
        save_page(page_id($document), $text, $document['date'] - 3600, 'author1');
    }
    $text .= EXTRAS[$document['extra']] . "\n";
    foreach ($document['links'] as $other) {
        $text .= page_link($documents[$other]);
    }
    save_page(page_id($document), $text, $document['date'], $document['author']);
    $topics[$document['topic']][] = page_link($document);
}

$date = end($documents)['date'];
$home = "====== Testbed ======\n\n";
foreach ($topics as $topic => $links) {
    save_page("$topic:start", "====== $topic ======\n\n" . implode($links), ++$date, 'author1');
    $home .= "  * [[$topic:start|$topic]]\n";
}
save_page('start', $home, ++$date, 'author1');

search($pages, $conf['datadir'], 'search_allpages', ['skipacl' => true]);
foreach ($pages as $page) {
    idx_addPage($page['id']);
}
