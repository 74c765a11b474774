// Prints the random face model, for the tests that run other programs.
#include <iostream>

#include "support/face_model.h"

int main() {  // NOLINT(bugprone-exception-escape)
  using namespace cudafilters::test;
  std::cout << serialize_graph(make_random_face_graph());
}
