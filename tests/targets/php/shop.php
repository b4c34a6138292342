<?php
// A web application on Symfony's kernel and router, with Twig templates. A page ends in the stack
// from which its prices were worked out.

namespace Shop;

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\HttpFoundation\{Request, RequestStack, Response};
use Symfony\Component\HttpKernel\Controller\{ArgumentResolver, ControllerResolver};
use Symfony\Component\HttpKernel\EventListener\RouterListener;
use Symfony\Component\HttpKernel\HttpKernel;
use Symfony\Component\Routing\Matcher\UrlMatcher;
use Symfony\Component\Routing\{RequestContext, Route, RouteCollection};
use Twig\Environment;
use Twig\Loader\ArrayLoader;

set_include_path('/usr/share/php');
require 'Symfony/Polyfill/Php80/autoload.php';
require 'Symfony/Component/HttpKernel/autoload.php';
require 'Symfony/Component/Routing/autoload.php';
require 'Twig/autoload.php';
require __DIR__ . '/backtrace.php';

class Basket
{
    public $stack;

    public function price(int $item, array $stack): int
    {
        $this->stack = $stack;
        for ($i = 0; $i < 20000; $i++) {
            $item = ($item * 31 + $i) % 9973;
        }
        return $item;
    }

    public function priceOf(int $item): int
    {
        return $this->price($item, own_stack());
    }
}

class Controller
{
    public function show(int $count): Response
    {
        $twig = new Environment(new ArrayLoader([
            'page' => '<ul>{% block items %}{% endblock %}</ul>',
            'basket' => '{% extends "page" %}{% block items %}{% for item in 1..count %}' .
                '<li>{{ basket.priceOf(item) }}</li>{% endfor %}{% endblock %}',
        ]), ['cache' => __DIR__ . '/cache']);
        $basket = new Basket();
        $page = $twig->render('basket', ['basket' => $basket, 'count' => $count]);
        return new Response($page . "\n" . json_encode($basket->stack));
    }
}

$routes = new RouteCollection();
$routes->add('basket', new Route('/basket/{count}', ['_controller' => [new Controller(), 'show']]));
$dispatcher = new EventDispatcher();
$requests = new RequestStack();
$dispatcher->addSubscriber(
    new RouterListener(new UrlMatcher($routes, new RequestContext()), $requests)
);
$kernel = new HttpKernel($dispatcher, new ControllerResolver(), $requests, new ArgumentResolver());
$kernel->handle(Request::createFromGlobals())->send();
