cmake_minimum_required(VERSION 3.20)
project(booking C)

find_package(idem 0.2 REQUIRED)

add_executable(booking ../build-common/main.c)
target_link_libraries(booking PRIVATE idem::idem)
idem_generate(booking ../build-common/booking.h)
