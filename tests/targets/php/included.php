<?php
// scenes.php includes this.

Shop\mark('includes');
eval("\n\nShop\\mark('includes');");
