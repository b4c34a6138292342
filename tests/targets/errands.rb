# Does one errand from Clerk#errand, once it is sent a line.
require "fiddle" if ARGV[0] == "die"

def spin(seconds)
  finish = Time.now + seconds
  nil while Time.now < finish
end

class Clerk
  def errand(name) = send(name)

  def nap = sleep(0.2)

  def ask = 7.times { File.umask(0o22) }

  def collect
    @kept = Array.new(200_000) { [] }
    30.times { GC.start }
  end

  def compete
    other = Thread.new { spin(0.5) }
    spin(0.5)
    other.join
  end

  def die = Fiddle::Pointer.new(8)[0]
end

$stdout.sync = true
puts "ready"
$stdin.gets
Clerk.new.errand(ARGV[0])
