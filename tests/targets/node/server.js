// An Express application on loopback. It prints its port.
const express = require('express');

const app = express();

function authenticate(request, response, next) {
  request.user = Buffer.from(request.get('user') ?? 'nobody').toString('base64');
  next();
}

function priceOf(item) {
  return Math.round(item.cents * 1.2) / 100;
}

function renderBasket(request, response) {
  const items = Array.from({ length: Number(request.params.size) }, (_, id) => ({ id, cents: id * 37 }));
  response.json({ user: request.user, items: items.map((item) => ({ ...item, price: priceOf(item) })) });
}

app.use(authenticate);
app.get('/baskets/:size', renderBasket);
const server = app.listen(0, '127.0.0.1', () => console.log(`ready ${server.address().port}`));
