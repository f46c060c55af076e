<?php
// Fills the database from documents.json, with one of each kind of object that Adminer shows.

$database = new mysqli('localhost', 'testbed', '', 'testbed', 0, getenv('TMPDIR') . '/mariadb.sock');
foreach ([
    'CREATE TABLE topics (name VARCHAR(40) PRIMARY KEY)',
    'CREATE TABLE documents (id INT PRIMARY KEY AUTO_INCREMENT, title VARCHAR(80), topic VARCHAR(40),
        written DATETIME, body TEXT, revised ENUM("no", "yes"), FULLTEXT (body),
        FOREIGN KEY (topic) REFERENCES topics (name))',
    'CREATE TABLE comments (document INT, body BLOB, FOREIGN KEY (document) REFERENCES documents (id))',
    'CREATE VIEW titles AS SELECT id, title FROM documents',
    'CREATE TRIGGER trim_title BEFORE INSERT ON documents FOR EACH ROW SET NEW.title = TRIM(NEW.title)',
    'CREATE PROCEDURE about(IN wanted VARCHAR(40)) SELECT * FROM documents WHERE topic = wanted',
    'CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM comments WHERE body = ""',
] as $statement) {
    $database->query($statement);
}

foreach (json_decode(file_get_contents('documents.json'), true) as $document) {
    $database->prepare('INSERT IGNORE INTO topics VALUES (?)')->execute([$document['topic']]);
    $database->prepare('INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)')->execute([
        $document['title'],
        $document['topic'],
        gmdate('Y-m-d H:i:s', $document['date']),
        implode("\n", $document['paragraphs']),
        $document['revised'] ? 'yes' : 'no',
    ]);
    if ($document['comment']) {
        $database->prepare('INSERT INTO comments VALUES (LAST_INSERT_ID(), ?)')->execute([$document['comment']]);
    }
}
