/* Words the file helper's answer to edit_file and to edit_files. */
#ifndef HOST_LAYERS_PROJECT_TOOLS_EDIT_RESULT_H
#define HOST_LAYERS_PROJECT_TOOLS_EDIT_RESULT_H

#include "host/core/tools/file.h"

file_answer_fn edit_result_of_one;
file_answer_fn edit_result_of_many;

#endif
