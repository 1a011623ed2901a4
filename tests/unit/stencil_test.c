#include "andreas/base/mem.h"
#include "andreas/model/stencil.h"
#include "support/check.h"

static const double cell_s = 1e-10;

static void the_grid_cuts_the_least_surface_that_the_code_allows(void **state)
{
    (void)state;
    static const struct {
        int cells[3], split_axes, gpus, grid[3];
    } cases[] = {
        {{2048, 2048, 2048}, 3, 1, {1, 1, 1}}, {{2048, 2048, 2048}, 3, 8, {2, 2, 2}},
        {{2048, 2048, 2048}, 1, 8, {1, 1, 8}}, {{65536, 512, 512}, 3, 7, {7, 1, 1}},
        {{4096, 4096, 1}, 1, 4, {1, 4, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stencil stencil = {.halo = 1, .halo_bytes_per_cell = 8};
        memcpy(stencil.cells, cases[i].cells, sizeof stencil.cells);
        stencil.split_axes = cases[i].split_axes;
        struct decomposition split;
        struct layout layout = {1, cases[i].gpus};
        assert_true(stencil_decompose(&stencil, &fabric_default, layout, cell_s, true, 0, &split));
        assert_memory_equal(split.grid, cases[i].grid, sizeof split.grid);
    }
}

static void a_slab_has_two_faces(void **state)
{
    (void)state;
    struct stencil stencil = {{100, 100, 400}, 2, 8, 16, 1};
    struct decomposition inside, across;
    assert_true(stencil_decompose(&stencil, &fabric_default, (struct layout){1, 4}, cell_s, true, 0,
                                  &inside));
    assert_near(inside.cells, 1e6, 0);
    assert_near(inside.interior_share, 0.96, 1e-12);
    assert_near(inside.memory_bytes, 100 * 100 * 104 * 16, 0);
    assert_near(inside.halo_s, 11e-6 + 2 * (2 * 8 * 1e4 / 25e9), 1e-12);
    assert_near(inside.halo_inside_s, inside.halo_s, 0);

    assert_true(stencil_decompose(&stencil, &fabric_default, (struct layout){2, 4}, cell_s, true, 0,
                                  &across));
    assert_near(across.halo_inside_s, 11e-6 + 2 * 8 * 1e4 / 25e9, 1e-12);
    assert_true(across.halo_s > inside.halo_s);
}

static void a_split_must_fit_in_memory_and_in_the_domain(void **state)
{
    (void)state;
    struct stencil large = {{1000, 1000, 1000}, 1, 8, 16, 3}, tiny = {{4, 4, 4}, 1, 8, 0, 3};
    struct decomposition split;
    const struct fabric *fabric = &fabric_default;
    assert_false(
        stencil_decompose(&large, fabric, (struct layout){1, 2}, cell_s, true, 5e9, &split));
    assert_true(
        stencil_decompose(&large, fabric, (struct layout){1, 4}, cell_s, true, 5e9, &split));
    assert_false(stencil_decompose(&tiny, fabric, (struct layout){1, 5}, cell_s, true, 0, &split));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_grid_cuts_the_least_surface_that_the_code_allows),
        cmocka_unit_test(a_slab_has_two_faces),
        cmocka_unit_test(a_split_must_fit_in_memory_and_in_the_domain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
