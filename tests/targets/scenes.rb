# Threads at known places. Each prints its own backtrace; then comes "ready".
require "json"
require "bridge"

TOLD = Queue.new
$stdout.sync = true

# Prints the caller's stack, which then goes on from the same line.
def tell(scene)
  stack = caller_locations.map { |place| [place.label, place.path, place.lineno] }
  puts JSON.generate([scene, Thread.current.native_thread_id, stack])
  TOLD << scene
  1000
end

module Billing
  module Taxed
    def größe = sleep(tell("classes"))
  end

  class Invoice
    include Taxed

    def self.issue = new.total

    def total
      [1].each_with_index do
        { a: 1 }.each_pair { größe }
      end
    end
  end

  def self.run = Invoice.issue
end

def classes = Billing.run

def in_fiber = sleep(tell("fibers"))

def fibers = Enumerator.new { |out| out << 1 << in_fiber }.then { |all| 2.times { all.next } }

def called_back = sleep(tell("extension"))

def extension = bridge { bridge { called_back } }

def deep(left = 1000) = left.zero? ? sleep(tell("deep")) : deep(left - 1)

def digits(number) = number.to_s.chars.sort.join

def churn(count) = (1..count).sum { |each| digits(each).size }

def spin(count)
  churn(count) while true
end

class Worker
  def work = bridge { spin(tell("busy")) }
end

def busy = Worker.new.work

ARGV.each do |name|
  Thread.new { send(name) }
  TOLD.pop
end
puts "ready"
$stdin.gets
