import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Usage: Locks hang | Locks contend
 * Either leaves threads stuck in each kind of wait, or has threads take turns at two locks.
 */
public class Locks {
    static class Account {
    }

    static class Ledger {
    }

    interface Body {
        void run() throws Exception;
    }

    /** Its own field must not be taken for the thread's name. */
    static class Worker extends Thread {
        final String name = "decoy";
        final Body body;

        Worker(String name, Body body) {
            super(name);
            this.body = body;
            setDaemon(true);
            start();
        }

        @Override
        public void run() {
            try {
                body.run();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }

        void reach(State state) throws InterruptedException {
            while (getState() != state) {
                Thread.sleep(1);
            }
        }
    }

    static void meet(CountDownLatch both) {
        both.countDown();
        while (both.getCount() > 0) {
            Thread.yield();
        }
    }

    static void transfer(Object first, Object second, CountDownLatch both) {
        synchronized (first) {
            meet(both);
            synchronized (second) {
                both.countDown();
            }
        }
    }

    static void lockBoth(ReentrantLock first, ReentrantLock second, CountDownLatch both) {
        first.lock();
        meet(both);
        second.lock();
    }

    static synchronized void holdClass() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
    }

    static void hang() throws Exception {
        Object account = new Account(), ledger = new Ledger(), signal = new Object();
        ReentrantLock left = new ReentrantLock(), right = new ReentrantLock();
        CountDownLatch monitors = new CountDownLatch(2), locks = new CountDownLatch(2);
        Worker[] blocked = {
            new Worker("transfer from the account", () -> transfer(account, ledger, monitors)),
            new Worker("transfer from the ledger", () -> transfer(ledger, account, monitors)),
        };
        Worker[] waiting = {
            new Worker("left then right", () -> lockBoth(left, right, locks)),
            new Worker("right then left", () -> lockBoth(right, left, locks)),
            new Worker("queue", () -> new ArrayBlockingQueue<Object>(1).take()),
            new Worker("latch", () -> new CountDownLatch(1).await()),
            new Worker("semaphore", () -> new Semaphore(0).acquire()),
            new Worker("object wait", () -> {
                synchronized (signal) {
                    signal.wait();
                }
            }),
        };
        for (Worker worker : blocked) {
            worker.reach(Thread.State.BLOCKED);
        }
        for (Worker worker : waiting) {
            worker.reach(Thread.State.WAITING);
        }
        new Worker("holds the class", Locks::holdClass).reach(Thread.State.TIMED_WAITING);
        new Worker("wants the class", Locks::holdClass).reach(Thread.State.BLOCKED);
    }

    static void book(Object ledger) throws InterruptedException {
        synchronized (ledger) {
            Thread.sleep(2);
        }
    }

    static void audit(ReentrantLock lock) throws InterruptedException {
        lock.lock();
        try {
            Thread.sleep(2);
        } finally {
            lock.unlock();
        }
    }

    static void contend() {
        Object ledger = new Ledger();
        ReentrantLock lock = new ReentrantLock(true);
        for (int i = 0; i < 2; i++) {
            new Worker("booker", () -> {
                while (true) {
                    book(ledger);
                    Thread.sleep(1);
                }
            });
            new Worker("auditor", () -> {
                while (true) {
                    audit(lock);
                }
            });
        }
        new Worker("queue", () -> new ArrayBlockingQueue<Object>(1).take());
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("hang")) {
            hang();
        } else {
            contend();
        }
        System.out.println("ready");
        System.in.read();
    }
}
