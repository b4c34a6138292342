<?php
// Does one errand from Clerk::errand, once it is sent a line.

class Clerk
{
    public function errand(string $name)
    {
        $this->$name();
    }

    public function nap()
    {
        usleep(200000);
    }

    public function ask()
    {
        for ($i = 0; $i < 7; $i++) {
            sys_getloadavg();
        }
    }

    /** Each round goes through C, so the native stack overflows. */
    public function die()
    {
        array_map([$this, 'die'], [1]);
    }

    public function wait()
    {
        echo "waiting\n";
        fgets(STDIN);
    }

    public function waitInFiber()
    {
        (new Fiber([$this, 'wait']))->start();
    }
}

echo "ready\n";
fgets(STDIN);
(new Clerk())->errand($argv[1]);
