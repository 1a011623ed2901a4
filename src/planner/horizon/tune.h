#pragma once
#ifndef TUNE
#define TUNE(name, value) (value)
#endif
