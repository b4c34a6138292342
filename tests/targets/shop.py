"""A Flask application under waitress's threads. Its answer is its own traceback."""

import sys
import traceback

import flask
import waitress

app = flask.Flask(__name__)


class Basket:
    def __init__(self):
        self.stack = [[frame.f_code.co_qualname, frame.f_code.co_filename, line]
                      for frame, line in traceback.walk_stack(sys._getframe(1))]

    def price(self):
        sum(len(str(each)) for each in range(50000))
        return self.stack


@app.route("/")
def checkout():
    return Basket().price()


server = waitress.create_server(app, host="127.0.0.1", port=0, threads=4)
print("ready", flush=True)
print(server.effective_port, flush=True)
server.run()
