<?php
// Each request defines and calls a class, a method and a file that are named for its number. They
// have the same size in every request, so they get the same addresses.

$number = sprintf('%05d', $_GET['number']);
$path = __DIR__ . "/made_$number.php";
file_put_contents($path, "<?php class C$number { static function f$number(\$file, \$offset) {" .
    ' fseek($file, $offset); } }');
require $path;
["C$number", "f$number"](fopen(__FILE__, 'r'), 5000000 + $number);
unlink($path);
if (function_exists('opcache_reset')) {
    opcache_reset();
}
