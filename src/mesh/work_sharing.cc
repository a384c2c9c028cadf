#include "mesh/work_sharing.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <set>
#include <thread>

#include "base/error.h"
#include "mesh/mesh.h"

namespace cnuas::mesh {
namespace {

using namespace std::chrono_literals;
using Job = std::uint64_t;
using OutcomeHandler = std::function<void(Job, std::string_view)>;

// Threads that do jobs, and give the outcomes to the event loop.
class Crew {
 public:
  Crew(os::EventLoop& loop, const SharedWork& work, OutcomeHandler on_outcome)
      : work_(work),
        on_outcome_(std::move(on_outcome)),
        bell_(os::checked(eventfd(0, EFD_CLOEXEC), "make an eventfd")),
        watch_(loop, bell_.get(), EPOLLIN, [this](std::uint32_t) { collect(); }) {
    while (threads_.size() < work.threads)
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }

  void add(Job job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(job);
    added_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (added_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
      const Job job = jobs_.front();
      jobs_.pop_front();
      lock.unlock();
      try {
        std::string outcome = work_.work(job);
        lock.lock();
        outcomes_.emplace_back(job, std::move(outcome));
      } catch (...) {
        if (!lock) lock.lock();
        failure_ = std::current_exception();
      }
      eventfd_write(bell_.get(), 1);
    }
  }

  void collect() {
    eventfd_t rings = 0;
    eventfd_read(bell_.get(), &rings);
    std::unique_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    const auto outcomes = std::exchange(outcomes_, {});
    lock.unlock();
    for (const auto& [job, outcome] : outcomes) on_outcome_(job, outcome);
  }

  const SharedWork& work_;
  OutcomeHandler on_outcome_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Job> jobs_;
  std::vector<std::pair<Job, std::string>> outcomes_;
  std::exception_ptr failure_;
  os::Fd bell_;
  os::Watch watch_;
  std::vector<std::jthread> threads_;
};

// Host 0.
class Dealer {
 public:
  Dealer(os::EventLoop& loop, Mesh& mesh, std::size_t hosts, const SharedWork& work)
      : loop_(loop),
        mesh_(mesh),
        work_(work),
        hands_(hosts),
        left_(work.jobs),
        crew_(loop, work, [this](Job job, std::string_view outcome) { take_outcome(0, job, outcome); }),
        farewell_(loop.scheduler(), [&loop] { loop.stop(); }),
        subscriptions_{
            mesh.presence_observers().add([this](std::size_t host, bool present) { follow(host, present); }),
            mesh.take<std::uint64_t>(Topic::kIdle,
                                     [this](std::size_t host, std::uint64_t threads, Bytes) {
                                       hands_[host].threads = threads;
                                       deal();
                                     }),
            mesh.take<Job>(Topic::kOutcome, [this](std::size_t host, Job job, Bytes outcome) {
              take_outcome(host, job, text_in(outcome));
            })} {
    while (waiting_.size() < work.jobs) waiting_.push_back(waiting_.size());
    hands_[0].threads = work.threads;
    deal();
  }

 private:
  struct Hand {
    std::uint64_t threads = 0;
    std::set<Job> jobs;
  };

  void follow(std::size_t host, bool present) {
    if (left_ == 0) return finish();
    if (present) return;
    fmt::print(stderr, "cnuas: host {} ({}) is lost: {}; the others take over its work\n", host,
               mesh_.name_of(host), mesh_.trouble_with(host));
    const Hand lost = std::exchange(hands_[host], {});
    waiting_.insert(waiting_.begin(), lost.jobs.begin(), lost.jobs.end());
    deal();
  }

  // One at a time to each, so that a few jobs are spread over all the hosts.
  void deal() {
    if (!begun_ && std::ranges::any_of(hands_, [](const Hand& hand) { return hand.threads == 0; })) return;
    if (!std::exchange(begun_, true)) {
      mesh_.settle();
      work_.begin();
    }
    for (bool dealt = true; std::exchange(dealt, false);) {
      for (std::size_t host = 0; host < hands_.size() && !waiting_.empty(); ++host) {
        if (hands_[host].jobs.size() >= hands_[host].threads) continue;
        const Job job = waiting_.front();
        waiting_.pop_front();
        hands_[host].jobs.insert(job);
        host == 0 ? crew_.add(job) : mesh_.send(host, Topic::kJob, bytes_of(job), {});
        dealt = true;
      }
    }
  }

  void take_outcome(std::size_t host, Job job, std::string_view outcome) {
    if (hands_[host].jobs.erase(job) == 0) return;
    work_.gather(job, outcome);
    --left_ == 0 ? finish() : deal();
  }

  // The others hang up first, which shows that they have heard.
  void finish() {
    bool alone = true;
    for (std::size_t host = 1; host < hands_.size(); ++host) {
      alone = alone && !mesh_.is_present(host);
      mesh_.send(host, Topic::kAllDone, {}, {});
    }
    alone ? loop_.stop() : farewell_.arm_after(5s);
  }

  os::EventLoop& loop_;
  Mesh& mesh_;
  const SharedWork& work_;
  std::deque<Job> waiting_;
  std::vector<Hand> hands_;
  std::size_t left_;
  bool begun_ = false;
  Crew crew_;
  Timer farewell_;
  std::array<Subscription, 3> subscriptions_;
};

void work_for_dealer(os::EventLoop& loop, Mesh& mesh, const Task& task, const SharedWork& work) {
  Crew crew(loop, work, [&](Job job, std::string_view outcome) {
    mesh.send(0, Topic::kOutcome, bytes_of(job), bytes_in(outcome));
  });
  bool done = false;
  const std::array subscriptions{mesh.presence_observers().add([&](std::size_t, bool present) {
                                   if (done) return;
                                   if (!present) {
                                     throw Failure("host {} has lost host 0, which gathers the {}: {}",
                                                   task.seat.host, work.kind, mesh.trouble_with(0));
                                   }
                                   mesh.settle();
                                   mesh.send(0, Topic::kIdle, bytes_of(std::uint64_t{work.threads}), {});
                                 }),
                                 mesh.take<Job>(Topic::kJob,
                                                [&](std::size_t, Job job, Bytes) {
                                                  if (job < work.jobs) crew.add(job);
                                                }),
                                 mesh.inbox(Topic::kAllDone).add([&](std::size_t, Bytes) {
                                   done = true;
                                   loop.stop();
                                 })};
  loop.run();
}

}  // namespace

void share_work(const Task& task, const SharedWork& work) {
  os::EventLoop loop;
  Mesh mesh(loop, task, {work.kind, work.description, true},
            [](const std::string& words) { fmt::print(stderr, "cnuas: {}\n", words); });
  if (task.seat.host != 0) return work_for_dealer(loop, mesh, task, work);
  const Dealer dealer(loop, mesh, task.seat.hosts, work);
  loop.run();
}

}  // namespace cnuas::mesh
