#pragma once

#include "flags.h"

// Each command declares its flags in its own file, and has a line in main.cpp's list.
namespace ferrule::cli {

void add_run_command(CLI::App& app);
void add_eval_command(CLI::App& app);
void add_compare_command(CLI::App& app);
void add_bench_command(CLI::App& app);
void add_profile_command(CLI::App& app);
void add_report_command(CLI::App& app);
void add_inspect_command(CLI::App& app);
void add_devices_command(CLI::App& app);
void add_execute_network_command(CLI::App& app);
void add_tune_command(CLI::App& app);
void add_conform_command(CLI::App& app);
void add_finetune_command(CLI::App& app);
void add_quantize_command(CLI::App& app);

}  // namespace ferrule::cli
