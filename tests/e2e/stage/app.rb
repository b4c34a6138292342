20.times { (1..20_000).map(&:to_s).sort }
