// Stands in for CUDA's header, so that a host compiler builds .cu files. See docs/emulator.md.
#pragma once

#include "emulator/collectives.h"
#include "emulator/host_api.h"
#include "emulator/intrinsics.h"
#include "emulator/language.h"
#include "emulator/launch.h"
