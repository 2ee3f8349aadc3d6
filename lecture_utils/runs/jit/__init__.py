"""Compile a run if that is known to give NumPy's result. A student can skip this package.

1. `bytecode.py` and `purity.py` accept only the instructions, names and values on their allowlists.
2. `step_trace.py` calls a copy of the code with tracers, along every branch. `step_inputs.py`
   describes the inputs of that step.
3. `loops.py` compiles the trace if that saves time, and compares the first steps with NumPy's.
4. Guards check during the run what is not known before it, such as the size of an integer.

If any of these fails, the run falls back to NumPy. `cache.py` stores the results of the first two.
"""
