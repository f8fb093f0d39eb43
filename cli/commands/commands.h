#pragma once

#include "command.h"

// Each command declares its flags in its own file, and has a line in main.cpp's list.
namespace ferrule::cli {

Command run_command();
Command eval_command();
Command compare_command();
Command bench_command();
Command profile_command();
Command report_command();
Command inspect_command();
Command devices_command();
Command execute_network_command();
Command tune_command();
Command conform_command();
Command finetune_command();

}  // namespace ferrule::cli
