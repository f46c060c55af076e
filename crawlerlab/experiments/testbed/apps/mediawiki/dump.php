<?php
// Turns documents.json into dump.xml, for MediaWiki's importer.

const EXTRAS = [
    'none' => '',
    'table' => "{| class=\"wikitable sortable\"\n! Place !! Depth\n|-\n| North || 12\n|}\n",
    'list' => "* '''One'''\n** ''Two''\n# Three\n",
    'code' => "<pre>print(12 * 3)</pre>\n",
    'quote' => "{{Note|A quotation}}\n",
    'footnote' => "A claim about [[a missing page]] and [[File:Missing.png|thumb|a picture]].\n",
];

function revision(string $text, int $date, string $author = 'author1'): string
{
    return '<revision><timestamp>' . gmdate('Y-m-d\TH:i:s\Z', $date) . '</timestamp>'
        . "<contributor><username>$author</username></contributor><comment>Seeded</comment>"
        . '<text>' . htmlspecialchars($text, ENT_XML1) . '</text></revision>';
}

function page(string $title, string $revisions): string
{
    return "<page><title>$title</title>$revisions</page>\n";
}

$documents = json_decode(file_get_contents('documents.json'), true);
$first = $documents[0]['date'];
$pages = page('Template:Note', revision('<blockquote>{{{1}}}</blockquote>', $first));
$home = '';
foreach (array_unique(array_column($documents, 'topic')) as $topic) {
    $pages .= page("Category:$topic", revision("All about $topic.", $first));
    $home .= "* [[:Category:$topic]]\n";
}
foreach ($documents as $document) {
    $text = '';
    foreach ($document['paragraphs'] as $number => $paragraph) {
        $text .= '== Part ' . ($number + 1) . " ==\n$paragraph\n\n";
    }
    $revisions = $document['revised'] ? revision($text, $document['date'] - 3600) : '';
    $text .= EXTRAS[$document['extra']];
    foreach ($document['links'] as $other) {
        $text .= "* [[{$documents[$other]['title']}]]\n";
    }
    $text .= "[[Category:{$document['topic']}]]";
    $pages .= page($document['title'], $revisions . revision($text, $document['date'], $document['author']));
    if ($document['comment']) {
        $pages .= page("Talk:{$document['title']}", revision($document['comment'], $document['date']));
    }
}
$pages .= page('Home', revision($home, $first)) . page('MediaWiki:Mainpage', revision('Home', $first));

$namespace = 'http://www.mediawiki.org/xml/export-0.11/';
file_put_contents('dump.xml', "<mediawiki xmlns=\"$namespace\" version=\"0.11\">\n$pages</mediawiki>\n");
