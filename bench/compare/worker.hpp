// The main loop of a contender's process. worker_process.py describes the protocol.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "workload.hpp"

namespace bench {

struct WorkerSetup {
  int threads;
  std::string variant;  ///< Which of the contender's set-ups to use.
};

using MakeWorkerWorkload =
    std::function<std::unique_ptr<Workload>(const Problem&, Results&, const WorkerSetup&)>;

/// Answers commands until standard input ends. Returns the exit status.
int serve(int argc, char** argv, const std::string& version, const MakeWorkerWorkload& make);

}  // namespace bench
