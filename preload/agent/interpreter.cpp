#include "preload/agent/interpreter.h"

#include "preload/stacks/python_library.h"

namespace gpumemtrace::agent {

constinit Interpreter python;

bool Interpreter::bind() {
  const auto library = stacks::PythonLibrary::find();
  const stacks::PythonLayout* layout = library ? library->layout() : nullptr;
  if (!layout) return false;
  minor = layout->minor;
  header_bytes = layout->type_of_object() + sizeof(void*);
  const auto find = [&](auto& out, const char* name) { return library->bind(out, name); };
  find(set_vectorcall, "PyFunction_SetVectorcall");
  find(enter_tracing, "PyThreadState_EnterTracing");
  find(leave_tracing, "PyThreadState_LeaveTracing");
  return find(none, "_Py_NoneStruct") && find(function_type, "PyFunction_Type") &&
         find(incref, "Py_IncRef") && find(decref, "Py_DecRef") && find(build, "Py_BuildValue") &&
         find(call, "PyObject_CallFunction") && find(attribute, "PyObject_GetAttrString") &&
         find(as_long, "PyLong_AsLong") && find(delete_item, "PyDict_DelItemString") &&
         find(get_item, "PyDict_GetItemString") && find(modules, "PyImport_GetModuleDict") &&
         find(builtins, "PyEval_GetBuiltins") && find(compile, "Py_CompileString") &&
         find(evaluate, "PyEval_EvalCode") && find(clear_error, "PyErr_Clear") &&
         find(fetch_error, "PyErr_Fetch") && find(restore_error, "PyErr_Restore") &&
         find(add_pending_call, "Py_AddPendingCall") && find(holds_gil, "PyGILState_Check") &&
         find(is_initialized, "Py_IsInitialized") && find(ready_type, "PyType_Ready") &&
         find(false_object, "_Py_FalseStruct") && find(recursion_error, "PyExc_RecursionError") &&
         find(normalize_error, "PyErr_NormalizeException") && find(error_matches, "PyErr_ExceptionMatches") &&
         find(this_thread, "PyThreadState_Get") && find(release_gil, "PyEval_SaveThread") &&
         find(take_gil, "PyEval_RestoreThread") && find(adopt_thread, "PyGILState_Ensure") &&
         find(disown_thread, "PyGILState_Release") && find(keyboard_interrupt, "PyExc_KeyboardInterrupt") &&
         find(interrupt, "PyErr_SetInterrupt");
}

}  // namespace gpumemtrace::agent
