// How each of our programs begins and ends.
#pragma once

#include <functional>
#include <string>

namespace cnuas::os {

// The body of every main(). Gives `body`'s exit status, or turns its exception into a message and a status.
// It also sees to it that:
//  - the program fails if what it printed could not be written;
//  - a closed pipe or a limit on file sizes fails one write, and leaves the program to save its other
//  results;
//  - printing to standard error never throws, even once the terminal has gone;
//  - running out of memory is said in words, wherever it is caught.
int run_main(const std::string& name, const std::function<int()>& body);

// For output that must arrive before the program ends. Throws std::system_error if any has been lost.
void flush_standard_output();
[[noreturn]] void throw_lost_output(int error);

// Ends this process as that signal does by default, without a core file.
void die_of(int signal);

}  // namespace cnuas::os
