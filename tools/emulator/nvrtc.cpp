// Stands in for NVRTC: g++ builds the same source into a shared library, whose path serves as the machine code.
// EMULATOR_FAULT='old=>new' changes the source first, to show that a check notices.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <string>

namespace {

enum { SUCCESS = 0, COMPILATION_FAILED = 6 };

struct Program {
  std::string source, library;
};

void plant_fault(std::string& source) {
  std::string fault = getenv("EMULATOR_FAULT") ?: "";
  size_t arrow = fault.find("=>"), place = source.find(fault.substr(0, arrow));
  if (arrow != fault.npos && place != source.npos) source.replace(place, arrow, fault.substr(arrow + 2));
}

void export_kernels(std::string& source) {
  const std::string mark = "\nKERNEL ";
  for (size_t at = 0; (at = source.find(mark, at)) != source.npos;) {
    at += mark.size();
    source += "EXPORT(" + source.substr(at, source.find('(', at) - at) + ")\n";
  }
}

}  // namespace

extern "C" {

const char* nvrtcGetErrorString(int) { return "an error"; }
int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, SUCCESS; }

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, const char**, const char**) {
  return *program = new Program{source, ""}, SUCCESS;
}

int nvrtcCompileProgram(Program* program, int, const char**) {
  static std::mutex compiler;
  std::lock_guard lock(compiler);
  plant_fault(program->source);
  export_kernels(program->source);
  std::string name = BUILD "/" + std::to_string(std::hash<std::string>()(program->source));
  program->library = name + ".so";
  if (!access(program->library.c_str(), R_OK)) return SUCCESS;

  // Other processes may be building the same source.
  std::string own = name + "-" + std::to_string(getpid());
  std::ofstream(own + ".cpp") << program->source;
  // The sanitizer stops at a misaligned access, an index past an array's end, or an overflow.
  std::string command = "g++ -std=c++20 -O1 -shared -fPIC -fno-strict-aliasing -fsanitize-undefined-trap-on-error "
                        "-fsanitize=alignment,bounds,signed-integer-overflow,integer-divide-by-zero "
                        "-include '" SOURCES "/kernel.h' -o '" + own + "' '" + own + ".cpp' '" BUILD "/libcuda.so.1'";
  return system(command.c_str()) || rename(own.c_str(), program->library.c_str()) ? COMPILATION_FAILED : SUCCESS;
}

// g++ has written its complaints to standard error.
int nvrtcGetProgramLogSize(Program*, size_t* bytes) { return *bytes = 1, SUCCESS; }
int nvrtcGetProgramLog(Program*, char* log) { return *log = 0, SUCCESS; }
int nvrtcGetCUBINSize(Program* program, size_t* bytes) { return *bytes = program->library.size() + 1, SUCCESS; }
int nvrtcGetCUBIN(Program* program, char* image) { return strcpy(image, program->library.c_str()), SUCCESS; }
int nvrtcDestroyProgram(Program** program) { return delete *program, SUCCESS; }
}
