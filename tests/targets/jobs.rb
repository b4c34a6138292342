# Sidekiq jobs whose threads are killed and replaced all the time. At its start, each job notes its
# own backtrace in the file that TOLD names.
require "json"
require "sidekiq"

module Billing
  class Invoice
    def total = (1..20_000).sum { |each| each.to_s.size }
  end

  class Job
    include Sidekiq::Worker

    def tell
      stack = caller_locations.map { |place| [place.label, place.path, place.lineno] }
      File.write(ENV.fetch("TOLD"), "#{JSON.generate(stack)}\n", mode: "a")
      Invoice.new
    end

    def perform
      Job.perform_async
      tell.total
    end
  end
end

Sidekiq.configure_server do |config|
  config.on(:startup) do
    20.times { Billing::Job.perform_async }
    Thread.new do
      loop do
        sleep 0.05
        # Sidekiq replaces a thread that fails outside a job.
        Thread.list.select { |each| each.name == "processor" }.sample&.raise(Interrupt)
        Thread.new { sleep }.tap { Thread.pass }.kill
        Billing::Job.perform_async
      end
    end
  end
end
