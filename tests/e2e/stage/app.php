<?php
echo array_sum(range(1, 1000000)), "\n";
