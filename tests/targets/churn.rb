# Makes methods and drops them at once, so that their memory is used again. Method N stands at
# line N % 97 + 1 of made_N, and asks for the group of process 5000000 + N, which cannot exist.
def in_place = yield

def in_thread
  done = Queue.new
  thread = Thread.new do
    yield
    done << true
    sleep
  end
  done.pop
  thread.kill
end

def in_fiber = Fiber.new { yield }.resume

def in_fork
  Process.wait(fork do
    yield
    exit!(0)
  end)
end

def ask(number)
  Process.getpgid(5_000_000 + number)
rescue Errno::ESRCH
  nil
end

$stdout.sync = true
puts "ready"
$stdin.gets
ways = %i[in_place in_thread in_fiber] * 3 + [:in_fork]
Integer(ARGV[0]).times do |number|
  name = format("f%05d", number)
  Object.class_eval("def #{name} = ask(#{number})", format("made_%05d", number), number % 97 + 1)
  send(ways[number % ways.size]) { send(name) }
  Object.remove_method(name)
  GC.start if (number % 50).zero?
  GC.compact if (number % 200).zero?
end
