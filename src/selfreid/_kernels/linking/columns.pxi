# A memory as the columns of its file, and back. A row of `views` is (person, camera, group), with
# its `looks` and `bias`. A row of `seen` is (person, camera), with its `times`.

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()


def columns(Memory memory not None):
    """The cameras' names in order, and a copy of each column by name."""
    cdef Person person
    cdef PersonView one
    cdef int64_t *entry
    cdef Py_ssize_t i = 0, j = 0, count = len(memory.views)
    memory.refresh(list(memory.changed.values()), [])
    seen_by = [camera for person in memory.people.values() for camera in person.seen()]
    number = {camera: at for at, camera in enumerate(sorted(set(seen_by)))}
    views, rows = np.empty((count, 3), np.int64), np.empty(count, np.int64)
    seen, times = np.empty((len(seen_by), 2), np.int64), np.empty(len(seen_by))
    for person in memory.people.values():
        for one in person.views:
            entry = <int64_t *>item(views, i)
            entry[0], entry[1], entry[2] = person.id, number[one.camera], one.group
            (<int64_t *>item(rows, i))[0] = one.row
            i += 1
        for camera, last in person.seen().items():
            entry = <int64_t *>item(seen, j)
            entry[0], entry[1] = person.id, number[camera]
            (<double *>item(times, j))[0] = last
            j += 1
    looks, bias = memory.looks.take(rows, axis=0), memory.bias[rows]
    return list(number), dict(views=views, looks=looks, bias=bias, seen=seen, times=times)


def restore(Memory memory not None, list cameras not None, views, looks, bias, seen, times):
    """Fill an empty memory, which keeps `looks` and `bias`. A ValueError says what is wrong."""
    cdef View shown = view(views, "lq", 2, 0), met = view(seen, "lq", 2, 0)
    cdef View matrix = view(looks, "h", 2, WRITTEN), when = view(times, "d", 1, 0)
    cdef Py_ssize_t count = shown.shape[0]
    if (
        memory.people or shown.shape[1] != 3 or met.shape[1] != 2 or when.shape[0] != met.shape[0]
        or not count == matrix.shape[0] == view(bias, "f", 1, WRITTEN).shape[0]
        or (count and not matrix.shape[1])
    ):
        raise ValueError("shapes do not match")
    memory.looks, memory.bias, memory.last = looks, bias, np.zeros(count)
    # So many new objects would have the collector walk the whole process, for no garbage.
    cdef bint collecting = PyGC_Disable()
    try:
        enrol_all(memory, cameras, shown, met, <double *>when.data)
    finally:
        if collecting:
            PyGC_Enable()


cdef enrol_all(Memory memory, list cameras, View shown, View met, const double *times):
    cdef const int64_t *entry
    cdef Person person
    cdef Py_ssize_t i
    for i in range(met.shape[0]):
        entry = <int64_t *>row(&met, i)
        if not 0 < entry[0] <= memory.last_id:
            raise ValueError("an id is out of range")
        number = entry[0]
        person = memory.people.get(number) or memory.new_person(number)
        person.see(camera_at(cameras, entry[1]), times[i])
    for i in range(shown.shape[0]):
        entry = <int64_t *>row(&shown, i)
        if (person := memory.people.get(entry[0])) is None:
            raise ValueError("a view is of nobody")
        memory.new_view(person, camera_at(cameras, entry[1]), entry[2])
    for person in memory.people.values():
        if not 0 < len(person.views) <= MAX_VIEWS:
            raise ValueError("a person has no views, or too many")


cdef camera_at(list cameras, int64_t number):
    if not 0 <= number < len(cameras):
        raise ValueError("a camera is unknown")
    return cameras[number]
