# A workload of test_combinations.py. tests/harness/workload.py describes the orders.

def spin(rounds)
  total = 0
  total ^= rounds while (rounds -= 1) > 0
end

def inner(verb, argument)
  verb == "spin" ? spin(argument.to_i) : Dir.mkdir(argument)
end

def outer(verb, argument) = inner(verb, argument)

# Ruby reuses the native thread of one that ended in the last seconds, so these never end.
def mark_in_threads(count)
  marked = Queue.new
  count.times do
    Thread.new do
      outer("call", "@mark 3")
      marked << true
      sleep
    end
  end
  count.times { marked.pop }
end

$stdout.sync = true
puts "ready"
while (line = $stdin.gets)
  verb, argument = line.chomp.split(" ", 2)
  if verb == "fork"
    exit!(0) if fork && Process.wait
  elsif verb == "threads"
    mark_in_threads(argument.to_i)
  else
    outer(verb, argument)
  end
  puts "done"
end
