# Usage: deep.rb DEPTH. Works at the end of a chain of distinct methods, f0 to fDEPTH-1, each of a
# class of its own. It takes and prints what deep.py does.
GAP_NS = 5000

def spin(seconds)
  taken = 0
  began = last = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
  finish = began + (seconds * 1e9).to_i
  while last < finish
    now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
    taken += now - last if now - last > GAP_NS
    last = now
  end
  puts "#{last - began} #{taken}"
end

def serve
  puts "ready"
  until (line = $stdin.gets.to_s.strip).empty?
    spin(Float(line))
  end
end

$stdout.sync = true
depth = Integer(ARGV[0])
text = (0...depth).map do |i|
  inner = i + 1 < depth ? "Step#{i + 1}.new.f#{i + 1}(b, a)" : "serve"
  "class Step#{i}; def f#{i}(a, b)\n  c = a + b\n  #{inner} || c end end\n"
end
eval(text.join, TOPLEVEL_BINDING, "/srv/shop/app/services/checkout/chain.rb", 1)
Step0.new.f0(1, 2)
