#pragma once

#include <cstdint>
#include <vector>

#include "predict/network/archive.h"

namespace cnuas::predict {

// A set of sequence numbers from some base on, as a ring of bits. The base may only rise, and what it passes
// must have been erased.
class SequenceSet {
 public:
  bool contains(std::uint32_t base, std::uint32_t sequence) const {
    return sequence - base < capacity() && (words_[word_of(sequence)] >> sequence % 64 & 1) != 0;
  }
  void insert(std::uint32_t base, std::uint32_t sequence) {
    while (sequence - base >= capacity()) grow(base);
    words_[word_of(sequence)] |= std::uint64_t{1} << sequence % 64;
  }
  void erase(std::uint32_t sequence) { words_[word_of(sequence)] &= ~(std::uint64_t{1} << sequence % 64); }

  void archive(Archive& archive) { archive(words_); }

 private:
  std::size_t capacity() const { return 64 * words_.size(); }
  std::size_t word_of(std::uint32_t sequence) const { return sequence / 64 & (words_.size() - 1); }

  [[gnu::noinline]] void grow(std::uint32_t base) {
    SequenceSet larger;
    larger.words_.resize(words_.empty() ? 2 : 2 * words_.size());
    for (std::uint32_t ahead = 0; ahead < capacity(); ++ahead) {
      if (contains(base, base + ahead)) larger.insert(base, base + ahead);
    }
    *this = std::move(larger);
  }

  std::vector<std::uint64_t> words_;
};

}  // namespace cnuas::predict
