# Usage: replaced.rb COUNT SECONDS. It does what replaced.py does.
def set_name(text) = File.write("/proc/thread-self/comm", text)

def work(depth, number)
  return work(depth - 1, number) if depth.positive?

  set_name(format("%05d", number))
  finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + Float(ARGV[1])
  nil while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
  set_name("between")
end

def run(number)
  name = format("f%05d", number)
  Object.class_eval("def #{name}(number) = work(20, number)")
  send(name, number)
  Object.remove_method(name)
end

$stdout.sync = true
puts "ready"
$stdin.gets
Integer(ARGV[0]).times do |number|
  run(number)
  GC.start(full_mark: false)
end
