#pragma once

typedef struct {
    int number;
} seat;
