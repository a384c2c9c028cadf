// soak_peer server, or soak_peer transfers|churn SEED PAUSE_MS SERVER...
#include "connection.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    if (words.at(0) == "server") soak::serve();
    const auto pause = static_cast<unsigned>(std::stoul(words.at(2)));
    soak::call({words.begin() + 3, words.end()},
               words[0] == "churn" ? soak::Habits{12, 1, pause} : soak::Habits{20, 400, pause},
               soak::RandomStream(std::stoull(words[1])));
  } catch (const std::exception& error) {
    soak::report("error", error.what());
  }
  return 1;
}
