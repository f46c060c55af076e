<?php
// Installs WordPress and fills it from documents.json.

$_SERVER['HTTP_HOST'] = '127.0.0.1';
define('WP_INSTALLING', true);
require getenv('TESTBED_CODE') . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

const EXTRAS = [
    'none' => '',
    'table' => '<!-- wp:table --><table><tr><th>Place</th><td>North</td></tr></table><!-- /wp:table -->',
    'list' => '<!-- wp:latest-posts /--><!-- wp:categories /-->',
    'code' => '<!-- wp:code --><pre><code>print(12 * 3)</code></pre><!-- /wp:code -->',
    'quote' => '<blockquote>A "quotation" -- and more...</blockquote><!--more-->The rest.',
    'footnote' => '<!--nextpage-->A second page.',
];

wp_install('Testbed', 'admin', 'admin@example.org', true, '', 'only-on-loopback');
update_option('permalink_structure', '');
wp_set_current_user(1);

$documents = json_decode(file_get_contents('documents.json'), true);
foreach (array_unique(array_column($documents, 'author')) as $author) {
    wp_insert_user(['user_login' => $author, 'user_pass' => wp_generate_password(), 'role' => 'author']);
}
foreach ($documents as $number => $document) {
    $text = '<p>' . implode('</p><p>', $document['paragraphs']) . '</p>' . EXTRAS[$document['extra']];
    foreach ($document['links'] as $other) {
        $text .= '<p><a href="/?p=' . (100 + $other) . "\">{$documents[$other]['title']}</a></p>";
    }
    $date = gmdate('Y-m-d H:i:s', $document['date']);
    $id = wp_insert_post([
        'import_id' => 100 + $number,
        'post_type' => $number % 10 ? 'post' : 'page',
        'post_status' => 'publish',
        'post_title' => $document['title'],
        'post_content' => $text,
        'post_date' => $date,
        'post_author' => username_exists($document['author']),
        'post_category' => [wp_create_category($document['topic'])],
        'tags_input' => $document['tags'],
    ]);
    if ($document['comment']) {
        wp_insert_comment([
            'comment_post_ID' => $id,
            'comment_author' => 'reader',
            'comment_content' => $document['comment'],
            'comment_date' => $date,
        ]);
    }
}
